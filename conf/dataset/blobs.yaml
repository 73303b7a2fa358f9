# Nine Gaussian blobs in three groups, 10,000 x 2, drawn afresh in each repeat
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.synthetic.blobs
rows: 10000
layers: [9, 3, 1]
train_size: 0.01
