"""Fit a network of three layers to nine blobs that lie in three groups, and draw it in hierarchy.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from mdlbench import SoftN
from mdlbench.plots import plot_layers, plot_network

triangle = np.array([[0.0, 1.0], [-0.87, -0.5], [0.87, -0.5]])
centres = [20 * group + 4 * blob for group in triangle for blob in triangle]
X, blobs = make_blobs(360, centers=centres, random_state=0)
groups = blobs // 3

network = SoftN(layers=(9, 3, 1), random_state=0).fit(X)

blob_agreement = adjusted_rand_score(blobs, network.predict(X))
group_agreement = adjusted_rand_score(groups, network.predict(X, layer=2))
print(f"Adjusted Rand index of layer 1 against the blobs: {blob_agreement:.2f}")
print(f"Adjusted Rand index of layer 2 against the groups: {group_agreement:.2f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5))
plot_network(network, X, left)
plot_layers(network, right)
figure.savefig("hierarchy.png")
plt.close(figure)
