# Pitman-Yor Gaussian mixture in NumPyro, by SVI
_target_: mdlbench.baselines.pitman_yor.PitmanYor
n_sticks: 16
concentration: learned
discount: learned
covariance_type: ${oc.select:dataset.covariance_type,full}
n_starts: 8
n_steps: 1000
n_draws: 100
max_repeats: 50
