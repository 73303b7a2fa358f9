# The error of a column's conditional mean, in standard deviations
_target_: mdlbench.bench.questions.conditional_error
rows: 200
display_name: error of the conditional mean
