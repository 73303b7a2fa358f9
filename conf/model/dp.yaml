# Dirichlet-process Gaussian mixture in NumPyro, by SVI
_target_: mdlbench.baselines.dp.DP
n_sticks: 10
concentration: 1.0  # or learned
covariance_type: ${oc.select:dataset.covariance_type,full}
n_starts: 8
n_steps: 1000
n_draws: 200
max_repeats: 50
