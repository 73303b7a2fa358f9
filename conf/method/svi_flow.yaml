# Variational inference with a block neural autoregressive flow
_target_: mdlbench.inference.methods.svi.svi
guide: flow
n_steps: 10000
step_size: 0.03
n_particles: 4
n_draws: 10000
