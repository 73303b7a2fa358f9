# How often the 90% interval of a model's multiple imputations holds the hidden number
_target_: mdlbench.bench.imputation.coverage
rows: 200
draws: 200
display_name: coverage of 90% intervals
higher_is_better: true
