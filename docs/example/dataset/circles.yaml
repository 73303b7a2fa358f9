# Two concentric circles
_target_: sklearn.datasets.make_circles
n_samples: 1000
noise: 0.05
layers: [8, 2]
train_size: 200
