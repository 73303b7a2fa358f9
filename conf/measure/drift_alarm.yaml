# Whether held-out rows are wrongly said to have drifted
_target_: mdlbench.bench.questions.drift_alarm
display_name: false alarms of drift
