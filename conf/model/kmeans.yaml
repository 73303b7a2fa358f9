# scikit-learn's k-means on standardised columns (clusters only)
_target_: mdlbench.baselines.standardized.Standardized
clusterer:
  _target_: sklearn.cluster.KMeans
  n_clusters: ${layers[0]}
  n_init: 10
