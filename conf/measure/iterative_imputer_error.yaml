# imputation_error, with scikit-learn's IterativeImputer in the model's place
_target_: mdlbench.bench.imputation.peer_error
peer: IterativeImputer
rows: 200
display_name: IterativeImputer's error
