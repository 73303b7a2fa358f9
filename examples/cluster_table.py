"""Find the groups in a table without saying how many there are, and spot a mistyped value.

The data are chemical analyses of 178 Italian wines (Forina and others, UCI), as bundled with scikit-learn.
"""

import pandas as pd
from sklearn.datasets import load_wine

from mdlbench import ClusterN

wines, cultivars = load_wine(return_X_y=True, as_frame=True)

model = ClusterN(random_state=0).fit(wines)
print(f"Found {model.n_clusters_} clusters, with stabilities {model.stability_}.")

# The model never saw the cultivars.
print(pd.crosstab(model.labels_, cultivars, rownames=["cluster"], colnames=["cultivar"]))

new_wines = wines.head(3).copy()
new_wines.loc[1, "alcohol"] *= 10  # a misplaced decimal point
is_outlier = model.outlier_pvalues(new_wines) < 0.01
print("Outliers among the new rows:", new_wines.index[is_outlier].tolist())
print("The likeliest culprits:", model.explain(new_wines[is_outlier]).idxmin(axis=1).tolist())
