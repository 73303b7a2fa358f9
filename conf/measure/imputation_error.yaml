# The error in restoring one hidden value in each of some held-out rows
_target_: mdlbench.bench.imputation.imputation_error
rows: 200
display_name: imputation error
