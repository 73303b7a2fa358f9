# A Chow-Liu tree, for discrete and mixed tables
_target_: mdlbench.baselines.chow_liu.ChowLiu
family: gaussian  # a dataset with discrete columns gives its own
smoothing: 0.5
prior_rows: [0.3, 1, 3, 10, 30, 100, 1000]
n_bins: 5
n_folds: 5
max_repeats: 200
