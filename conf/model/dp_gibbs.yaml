# The reference Dirichlet process: collapsed Gibbs with splits and merges, and a learned prior
_target_: mdlbench.baselines.dp_gibbs.GibbsDP
n_chains: 4
n_warmup: 50
n_draws: 250
thinning: 16
max_repeats: 10
