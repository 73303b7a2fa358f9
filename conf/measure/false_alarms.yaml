# The share of held-out rows with an outlier p-value below 0.01
_target_: mdlbench.bench.questions.false_alarms
level: 0.01
display_name: share of rows flagged
