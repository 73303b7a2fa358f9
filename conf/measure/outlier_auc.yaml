# The AUC of the density in telling held-out rows from planted, uniform ones
_target_: mdlbench.bench.outliers.planted_auc
rows: 2000
higher_is_better: true
display_name: AUC against planted outliers
