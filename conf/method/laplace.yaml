# A Gaussian at the mode
_target_: mdlbench.inference.methods.laplace.laplace
n_starts: 4
n_draws: 10000
