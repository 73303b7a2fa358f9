# Clusters of any shape, their count and how sure they are: the one to use for groups in your data
_target_: mdlbench.ClusterN
n_clusters: auto
noise: false
covariance_type: ${oc.select:dataset.covariance_type,auto}
warp: true
backend: auto
max_repeats: 20
