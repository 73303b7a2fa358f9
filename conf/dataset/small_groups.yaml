# 36 Gaussian groups in families of one shape, 2,000 x 5, drawn afresh in each repeat
_target_: mdlbench.datasets.synthetic.small_groups
groups: 36
families: 3
columns: 5
rows: 2000
layers: [36, 3, 1]
train_size: 360
