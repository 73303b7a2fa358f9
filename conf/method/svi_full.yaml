# Variational inference with a multivariate normal
_target_: mdlbench.inference.methods.svi.svi
guide: full
n_steps: 10000
step_size: 0.03
n_particles: 4
n_draws: 10000
