# Dirichlet-process Gaussian mixture in NumPyro, by NUTS
_target_: mdlbench.baselines.dp_nuts.NutsDP
n_sticks: 10
concentration: 1.0  # or learned
covariance_type: ${oc.select:dataset.covariance_type,full}
n_chains: 4
n_warmup: 200
n_draws: 200
max_tree_depth: 6
max_repeats: 5
