# A mixture with heavy tails, in NumPyro
_target_: mdlbench.NumPyroDensity
model: t_mixture.t_mixture
arguments: {count: 8}
inference: svi
