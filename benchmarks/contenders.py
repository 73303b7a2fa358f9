"""The libraries of the speed study, behind one face."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.mixture import GaussianMixture

from mdlbench import SoftN

from .workloads import REG_COVAR

Scorer = Callable[[np.ndarray], Any]


class Request(NamedTuple):
    """One fit. With `labels` it starts from them; without, from the library's own k-means."""

    table: np.ndarray
    layers: tuple[int, ...]
    covariance_type: str
    iterations: int
    tol: float
    labels: np.ndarray | None = None
    seed: int = 0


def _start(request: Request) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, means and covariances of the labelled clusters."""
    clusters = [request.table[request.labels == cell] for cell in range(request.layers[0])]
    if request.covariance_type == "diag":
        covariances = np.array([rows.var(0) + REG_COVAR for rows in clusters])
    else:
        covariances = np.array([np.cov(rows.T, bias=True) + REG_COVAR * np.eye(rows.shape[1]) for rows in clusters])
    weights = np.array([len(rows) for rows in clusters]) / len(request.table)
    return weights, np.array([rows.mean(0) for rows in clusters]), covariances


def _mdlbench(request: Request, dtype: str = "float64") -> Scorer:
    shared: dict[str, Any] = {
        "covariance_type": request.covariance_type,
        "max_iter": request.iterations,
        "tol": request.tol,
    }
    if request.labels is not None:  # the peers' model; a whole fit runs with the defaults
        shared |= {"blur": REG_COVAR, "standardize": False, "init": request.labels}
    return SoftN(request.layers, random_state=request.seed, dtype=dtype, **shared).fit(request.table).score_samples


def _sklearn(request: Request) -> Scorer:
    start = {}
    if request.labels is not None:
        weights, means, covariances = _start(request)
        precisions = 1 / covariances if covariances.ndim == 2 else np.linalg.inv(covariances)
        start = {"weights_init": weights, "means_init": means, "precisions_init": precisions}
    options = {"covariance_type": request.covariance_type, "max_iter": request.iterations, "tol": request.tol}
    model = GaussianMixture(request.layers[0], reg_covar=REG_COVAR, random_state=request.seed, **options, **start)
    return model.fit(request.table).score_samples


@cache
def _gmmx_fitter(iterations: int, tol: float) -> Callable:
    """Jitted here, since its own `fit` would compile again at every call."""
    import jax
    from gmmx import EMFitter

    return jax.jit(
        lambda table, start: EMFitter(max_iter=iterations, tol=tol, reg_covar=REG_COVAR).fit(table, start).gmm
    )


def _gmmx(request: Request) -> Scorer:
    """In float32, as it refuses float64."""
    import jax
    from gmmx import GaussianMixtureModelJax as Model

    table, kind = request.table.astype(np.float32), request.covariance_type
    if request.labels is None:
        start = Model.from_k_means(table, request.layers[0], REG_COVAR, kind, random_state=request.seed)
    else:
        weights, means, covariances = (array.astype(np.float32) for array in _start(request))
        start = Model.from_squeezed(means, covariances, weights, kind)
    model = jax.block_until_ready(_gmmx_fitter(request.iterations, request.tol)(table, start))
    return lambda rows: np.asarray(model.score_samples(rows.astype(np.float32)))


def _pomegranate(request: Request) -> Scorer:
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel
    from sklearn.cluster import KMeans

    torch.set_default_dtype(torch.float64)
    options = {"covariance_type": request.covariance_type, "min_cov": REG_COVAR, "check_data": False}
    if request.labels is None:  # its own k-means refuses float64
        request = request._replace(
            labels=KMeans(request.layers[0], random_state=request.seed).fit_predict(request.table)
        )
    weights, means, covariances = map(torch.from_numpy, _start(request))
    cells = [Normal(mean, covariance, **options) for mean, covariance in zip(means, covariances, strict=True)]
    # Its tolerance is on the total log-likelihood, and it stops at any fall unless that is −∞.
    tol = request.tol * len(request.table) or -np.inf
    model = GeneralMixtureModel(
        cells, weights, max_iter=request.iterations, tol=tol, random_state=request.seed, check_data=False
    )
    model.fit(torch.from_numpy(request.table))
    return lambda rows: model.log_probability(torch.from_numpy(rows)).numpy()


FITTERS: dict[str, Callable[[Request], Scorer]] = {
    "mdlbench": _mdlbench,
    "mdlbench float32": lambda request: _mdlbench(request, "float32"),
    "sklearn": _sklearn,
    "gmmx": _gmmx,
    "pomegranate": _pomegranate,
}
