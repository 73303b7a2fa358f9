# R's mclust, with its covariance model chosen by BIC (clusters only; needs R and mclust)
_target_: mdlbench.baselines.mclust.Mclust
n_clusters: auto
needs: R:mclust
