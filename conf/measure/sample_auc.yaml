# How well gradient boosting tells sampled rows from held-out ones: 0.5 is not at all
_target_: mdlbench.bench.samples.detection_auc
display_name: AUC of samples against real rows
