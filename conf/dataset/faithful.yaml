# Eruptions of the Old Faithful geyser, 272 x 2
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.public.faithful
layers: [2, 1]
train_size: 0.1
