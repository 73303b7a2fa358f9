# A flat Gaussian mixture with a fixed conjugate prior, scored by its Student-t predictive
_target_: mdlbench.baselines.gmm_map.ConjugateGMM
n_components: ${layers[0]}
covariance_type: ${oc.select:dataset.covariance_type,full}
n_init: 1
