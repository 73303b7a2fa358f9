# Latent classes with their count chosen by BIC, for discrete and mixed tables
_target_: mdlbench.baselines.latent_class.LatentClasses
family: gaussian  # a dataset with discrete columns gives its own
max_classes: 20
prior_rows: 1.0
n_init: 5
max_repeats: 50
