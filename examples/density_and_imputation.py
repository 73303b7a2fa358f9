"""Estimate a density with AutoN, score held-out rows, and fill in missing values.

The data are Fisher's (1936) measurements of 150 iris flowers, as bundled with scikit-learn.
"""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from mdlbench import AutoN

train, test = train_test_split(load_iris(as_frame=True).data, test_size=0.3, random_state=0)

model = AutoN(random_state=0).fit(train)
print(f"Held-out log-likelihood: {model.score(test):.2f} nats per row")

# Hide one column of the test rows, and let the model restore it from the other three.
column = "petal length (cm)"
incomplete = test.assign(**{column: np.nan})
imputation_error = (model.impute(incomplete)[column] - test[column]).abs().mean()
error_of_the_mean = (train[column].mean() - test[column]).abs().mean()
print(f"Mean absolute error: {imputation_error:.2f} cm, against {error_of_the_mean:.2f} cm for the column's mean")

low, high = model.conditional(incomplete, column).quantile([0.05, 0.95]).T
coverage = test[column].between(low, high).mean()
print(f"The 90% intervals hold {coverage:.0%} of the hidden values.")
