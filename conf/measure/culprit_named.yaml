# The share of mistyped rows in which explain marks the mistyped column
_target_: mdlbench.bench.questions.culprit_named
rows: 100
higher_is_better: true
display_name: mistyped columns named
