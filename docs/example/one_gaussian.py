"""A baseline of your own: one Gaussian with a shrunk covariance."""

from scipy.stats import multivariate_normal
from sklearn.covariance import ShrunkCovariance


class OneGaussian:
    def __init__(self, shrinkage=0.1):
        self.shrinkage = shrinkage

    def fit(self, X):
        estimate = ShrunkCovariance(shrinkage=self.shrinkage).fit(X)
        self.density_ = multivariate_normal(estimate.location_, estimate.covariance_)
        return self

    def score_samples(self, X):
        return self.density_.logpdf(X).reshape(len(X))
