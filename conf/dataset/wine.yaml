# Chemistry of wines, 178 x 13, each column scaled to [-1, 1]
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.public.wine
layers: [3, 1]
train_size: 0.3
