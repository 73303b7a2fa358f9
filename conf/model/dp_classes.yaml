# Dirichlet-process latent classes in NumPyro, for discrete and mixed tables
_target_: mdlbench.baselines.dp_classes.DPClasses
family: gaussian  # a dataset with discrete columns gives its own
n_sticks: 20
concentration: learned
n_starts: 8
n_steps: 1000
n_draws: 100
max_repeats: 50
