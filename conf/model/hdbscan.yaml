# scikit-learn's HDBSCAN on standardised columns (clusters only)
_target_: mdlbench.baselines.standardized.Standardized
clusterer:
  _target_: sklearn.cluster.HDBSCAN
  min_cluster_size: 20
  min_samples: 5
  copy: true
