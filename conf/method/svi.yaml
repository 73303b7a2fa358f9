# Variational inference with independent normals
_target_: mdlbench.inference.methods.svi.svi
guide: mean_field
n_steps: 10000
step_size: 0.03
n_particles: 4
n_draws: 10000
