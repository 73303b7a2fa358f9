# The AUC of the density in finding the held-out rows of the rarest class
_target_: mdlbench.bench.outliers.labelled_auc
outlier_class: null
higher_is_better: true
display_name: AUC against labelled outliers
