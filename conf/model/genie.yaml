# Genie, a robust single linkage, on standardised columns (clusters only; needs genieclust)
_target_: mdlbench.baselines.standardized.Standardized
clusterer:
  _target_: genieclust.Genie
  n_clusters: ${layers[0]}
  gini_threshold: 0.3
needs: genieclust
