# @package _global_
# Six methods of inference on the five built-in posteriors (blackjax for pathfinder)
task: inference
sweeps:
  - posterior=arK,eight_schools,garch,kidiq,low_dim_gauss_mix method=nuts,svi,svi_full,svi_flow,laplace,pathfinder
