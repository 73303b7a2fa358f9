# Gaussian mixtures over counts, covariance types and ridges, stacked by cross-validation
_target_: mdlbench.baselines.gmm_stacked.StackedGMM
component_counts: [1, 2, 3, 5, 9]
covariance_types: [full, tied, diag]
covariance_type: ${oc.select:dataset.covariance_type,full}
reg_covars: [1.0e-3, 1.0e-2, 1.0e-1]
n_folds: 5
max_repeats: 50
