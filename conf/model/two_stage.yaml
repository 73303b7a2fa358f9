# A flat Gaussian mixture, simplified upward with no feedback
_target_: mdlbench.baselines.two_stage.TwoStage
layers: ${layers}
covariance_type: ${oc.select:dataset.covariance_type,full}
reg_covar: 1.0e-3
n_groupings: 10
