# Gaussian mixture with its component count and covariance type chosen by BIC
_target_: mdlbench.baselines.gmm_bic.BicGMM
max_components: 9
covariance_types: [full, tied, diag, spherical]
covariance_type: ${oc.select:dataset.covariance_type,full}
reg_covars: [1.0e-3, 1.0e-2, 1.0e-1]
n_init: 2
n_folds: 5
max_repeats: 50
