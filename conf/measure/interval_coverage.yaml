# The share of held-out values in their 90% interval, given the rest of their row
_target_: mdlbench.bench.questions.interval_coverage
rows: 200
higher_is_better: true
display_name: coverage of 90% intervals
