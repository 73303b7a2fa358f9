# imputation_error, with scikit-learn's KNNImputer in the model's place
_target_: mdlbench.bench.imputation.peer_error
peer: KNNImputer
rows: 200
display_name: KNNImputer's error
