"""Compare networks with a baseline by cross-validation, on a table with few rows for its columns.

The data are chemical analyses of 178 Italian wines (Forina and others, UCI), as bundled with scikit-learn.
`python -m mdlbench` makes such comparisons too, and adds significance tests and a report.
"""

from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, cross_val_score

from mdlbench import SoftN
from mdlbench.baselines.gmm import GMM

X = load_wine().data
# Every model gets one start, as the GMM does by default.
models = {
    "GMM": GMM(3, random_state=0),
    "SoftN, kl link": SoftN((3, 1), n_init=1, random_state=0),
    # Each cell borrows the covariance of 32 rows from a full parent, and of 4 from a diagonal one.
    "SoftN, shape link": SoftN((3, 1), link="shape", strength=(32, 4), n_init=1, random_state=0),
}

folds = KFold(3, shuffle=True, random_state=0)
log_likelihoods = {name: cross_val_score(model, X, cv=folds).mean() for name, model in models.items()}

print("Held-out log-likelihood, in nats per row (higher is better)")
for name, log_likelihood in log_likelihoods.items():
    print(f"{name:20}{log_likelihood:8.2f}")
