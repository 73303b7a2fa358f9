# scikit-learn's Gaussian mixture, from its default start
_target_: mdlbench.baselines.gmm.GMM
n_components: ${layers[0]}
covariance_type: ${oc.select:dataset.covariance_type,full}
reg_covar: 1.0e-3
