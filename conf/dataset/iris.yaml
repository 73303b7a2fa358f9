# Iris flowers, 150 x 4
defaults:
  - _paper
  - _self_

_target_: sklearn.datasets.load_iris
as_frame: true
layers: [3, 1]
train_size: 0.3
