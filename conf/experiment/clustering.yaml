# @package _global_
# ClusterN against other clusterers on tables with known classes; tables=DIR takes your own
train_size: all
repeats: 1
reference: clustern
sweeps:
  - model=clustern,auton,dp,gmm_bic,hdbscan,kmeans_silhouette,mclust,stepmix
  - model=clustern,softn,agglomerative,kmeans,genie,mclust,stepmix model.n_clusters=\${layers[0]}
