# The ones of MNIST, 7,877 x 784, with diagonal covariances
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.public.digit1
layers: [15, 1]
train_size: 0.1
covariance_type: diag
max_repeats: 10
protocol:
  init: global
