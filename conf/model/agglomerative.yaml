# Agglomerative clustering cut at each layer's size, with a Gaussian per cluster
_target_: mdlbench.baselines.agglomerative.Agglomerative
layers: ${layers}
covariance_type: ${oc.select:dataset.covariance_type,full}
linkage: ward
pooled_shares: [0.0, 0.1, 0.3, 0.6, 1.0]
reg_covars: [1.0e-3, 1.0e-2, 3.0e-2, 1.0e-1, 3.0e-1]
n_folds: 5
max_repeats: 200
