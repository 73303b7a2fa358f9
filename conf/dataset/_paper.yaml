# The paper's protocol, which the networks read from the dataset.
protocol:
  standardize: false
  blur: 1.0e-3
  init: kmeans
  n_init: 1
  tol: 1.0e-3
