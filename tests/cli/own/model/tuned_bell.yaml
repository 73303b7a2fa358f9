defaults: [bell, _self_]
tune:
  width: [-1, 0.5, 2, 8]
tune_folds: 3
