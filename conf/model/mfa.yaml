# Mixture of factor analysers in NumPyro, by SVI
_target_: mdlbench.baselines.mfa.FactorAnalysers
n_sticks: 8
n_factors: 10
n_starts: 4
n_steps: 1000
n_draws: 100
max_repeats: 50
