# Spectral clustering of a graph of neighbours
_target_: sklearn.cluster.SpectralClustering
n_clusters: ${layers[0]}
affinity: nearest_neighbors
