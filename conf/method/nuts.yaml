# NumPyro's No-U-Turn sampler
_target_: mdlbench.inference.methods.nuts.nuts
n_chains: 4
n_warmup: 1000
n_draws: 2500
target_acceptance: 0.9
max_tree_depth: 10
dense_mass: false
