# The share of columns in which a change of units is noticed
_target_: mdlbench.bench.questions.drift_found
factor: 2.54
higher_is_better: true
display_name: changes of units found
