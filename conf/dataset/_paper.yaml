# The paper's protocol, which the networks read from the dataset.
protocol:
  standardize: false
  blur: 1.0e-3
  init: kmeans
  tol: 1.0e-3
