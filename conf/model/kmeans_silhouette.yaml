# k-means on standardised columns, with the count of the best silhouette (clusters only)
_target_: mdlbench.baselines.standardized.Standardized
clusterer:
  _target_: mdlbench.baselines.kmeans_silhouette.SilhouetteKMeans
  max_clusters: 20
