# The nine blobs with 100 training rows: a quick first run
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.synthetic.blobs
rows: 10000
layers: [9, 3, 1]
train_size: 100
