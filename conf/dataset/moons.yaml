# Two half circles, 10,000 x 2, drawn afresh in each repeat
defaults:
  - _paper
  - _self_

_target_: mdlbench.datasets.synthetic.moons
rows: 10000
noise: 0.05
layers: [8, 2, 1]
train_size: 0.01
