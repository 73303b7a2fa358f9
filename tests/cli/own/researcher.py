"""What a user brings: models, measures and a dataset, which the YAML files beside this name."""

import numpy as np
from scipy import stats

FITTED, SCORED = [], []


class Bell:
    """Independent normals about the training mean. It tells which rows it meets."""

    def __init__(self, width=1.0):
        self.width = width

    def fit(self, X):
        if self.width <= 0:
            raise ValueError("no width")
        FITTED.append((self.width, X.copy()))
        self.mean_ = X.mean(0)

    def score_samples(self, X):
        SCORED.append((self.width, X.copy()))
        return stats.norm.logpdf(X, self.mean_, self.width).sum(1)


class Counts:
    def __init__(self, extra=0.0):
        self.extra = extra

    def fit(self, X):
        self.rates_ = X.mean(0)

    def score_samples(self, X):
        return stats.poisson.logpmf(X, self.rates_).sum(1) + self.extra


def counts():
    return np.random.default_rng(0).poisson([2, 5], (80, 2))


def median_score(model, train, test):
    SCORED.append(("measure", test))
    return np.median(model.score_samples(test), -1)


def broken(model, train, test):
    raise ZeroDivisionError("nothing to divide by")
