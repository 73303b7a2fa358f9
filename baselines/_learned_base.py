"""The prior of a Dirichlet process's Gaussian components, and the Markov moves that learn it from a partition.

For standardised rows of d columns, after Görür and Rasmussen (2010), with one more level for wide tables:

    a component's mean        ~ N(0, its covariance / mean_rows)
    a component's precision   ~ Wishart(dof, (dof × typical)⁻¹), where dof = d − 1 + likeness
    typical, a covariance     ~ Wishart(t, diag(variances) / t), where t = d − 1 + plainness
    each of the variances     ~ inverse Gamma(VARIANCE_SHAPE, VARIANCE_SCALE)
    the four other numbers    ~ log-normal, as LOG_NORMALS gives

A high `likeness` gives all components the same shape, and a high `plainness` makes that shape diagonal. In the usual
letters, the concentration is α, `mean_rows` is κ₀, `dof` is ν₀, and `dof × typical` is the scale matrix Ψ₀.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from mdlbench.baselines._partition_moves import Base

# The median of each, and the standard deviation of its logarithm.
LOG_NORMALS = {"concentration": (1.0, 1.0), "mean_rows": (0.2, 2.0), "likeness": (8.0, 1.5), "plainness": (4.0, 2.0)}
VARIANCE_SHAPE, VARIANCE_SCALE = 0.5, 0.01
_STEP = 1.0  # the standard deviation of a proposal, on a logarithmic scale


class Clusters(NamedTuple):
    """All that the prior's moves and the predictive density need of a partition."""

    sizes: np.ndarray  # (clusters,)
    means: np.ndarray  # (clusters, d)
    scatters: np.ndarray  # (clusters, d, d), around the means

    @classmethod
    def of(cls, rows: np.ndarray, labels: np.ndarray, count: int) -> Self:
        """Any of the `count` clusters may be empty."""
        members = (labels == np.arange(count)[:, None]).astype(float)
        sizes = members.sum(1)
        means = members @ rows / np.maximum(sizes, 1)[:, None]
        offsets = rows - means[labels]
        return cls(sizes, means, (members[:, None] * offsets.T) @ offsets)


def _log_multigamma(dof: np.ndarray | float, d: int) -> np.ndarray:
    """ln Γ_d(dof / 2) up to a constant. SciPy's `multigammaln` takes ten times as long on so few numbers."""
    return gammaln(np.subtract.outer(dof, np.arange(d)) / 2).sum(-1)


def _draw_wisharts(dofs: np.ndarray, inverse_scales: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One for each of a batch, by Bartlett's decomposition."""
    d = inverse_scales.shape[-1]
    triangles = random.standard_normal(inverse_scales.shape) * np.tri(d, k=-1)
    triangles[:, range(d), range(d)] = np.sqrt(random.chisquare(dofs[:, None] - np.arange(d)))
    roots = np.linalg.solve(np.linalg.cholesky(inverse_scales).mT, triangles)
    return roots @ roots.mT


class Prior(NamedTuple):
    concentration: float
    mean_rows: float
    likeness: float
    plainness: float
    typical: np.ndarray
    variances: np.ndarray

    @classmethod
    def first(cls, d: int) -> Self:
        """Round components, half as wide as the table."""
        medians = {name: median for name, (median, _) in LOG_NORMALS.items()}
        return cls(**medians, typical=np.eye(d) / 4, variances=np.full(d, 1 / 4))

    @property
    def dof(self) -> float:
        return len(self.typical) - 1 + self.likeness

    @property
    def typical_dof(self) -> float:
        return len(self.typical) - 1 + self.plainness

    def log_norms(self, sizes: np.ndarray) -> np.ndarray:
        """ln(size × the constant of the Student-t predictive) for clusters of these sizes, but for the determinant."""
        d = len(self.typical)
        dofs, mean_rows = self.dof + sizes, self.mean_rows + sizes
        constants = gammaln((dofs + 1) / 2) - gammaln((dofs + 1 - d) / 2) - d / 2 * np.log(np.pi * (1 + 1 / mean_rows))
        return np.log(np.where(sizes > 0, sizes, self.concentration)) + constants

    def base(self, n_rows: int) -> Base:
        root = np.linalg.cholesky(self.dof * self.typical).T.copy()
        return Base(self.mean_rows, self.dof, root, self.log_norms(np.arange(n_rows + 1)))

    def posterior_scales(self, clusters: Clusters) -> np.ndarray:
        """The scale matrix of the inverse-Wishart posterior of each cluster's covariance."""
        sizes, means, scatters = clusters
        pulled = means * (sizes * self.mean_rows / (sizes + self.mean_rows))[:, None]
        return self.dof * self.typical + scatters + pulled[:, :, None] * means[:, None]

    def log_likelihood(self, clusters: Clusters) -> float:
        """Of the rows given their partition, up to a constant."""
        d, sizes = len(self.typical), clusters.sizes
        before = self.dof / 2 * np.linalg.slogdet(self.dof * self.typical)[1] - _log_multigamma(self.dof, d)
        dofs = self.dof + sizes
        after = dofs / 2 * np.linalg.slogdet(self.posterior_scales(clusters))[1] - _log_multigamma(dofs, d)
        return (before - after - d / 2 * np.log1p(sizes / self.mean_rows)).sum()

    def log_chance_of_partition(self, clusters: Clusters) -> float:
        """The part of Ewens's formula that depends on the concentration."""
        alpha = self.concentration
        return len(clusters.sizes) * math.log(alpha) + math.lgamma(alpha) - math.lgamma(alpha + clusters.sizes.sum())

    def log_chance_of_typical(self, clusters: Clusters) -> float:
        """The part of its Wishart density that depends on the plainness."""
        d, dof = len(self.typical), self.typical_dof
        log_determinant = np.linalg.slogdet(self.typical)[1] - np.log(self.variances).sum()
        trace = (self.typical.diagonal() / self.variances).sum()
        return dof / 2 * (d * math.log(dof / 2) + log_determinant - trace) - _log_multigamma(dof, d)

    def log_hyperprior(self) -> float:
        """Of the logarithms of the four numbers and of the variances, up to a constant."""
        numbers = sum(math.log(getattr(self, name) / median) ** 2 / sd**2 for name, (median, sd) in LOG_NORMALS.items())
        return -numbers / 2 - (VARIANCE_SHAPE * np.log(self.variances) + VARIANCE_SCALE / self.variances).sum()

    def stretched(self, name: str, factor: float) -> "Prior":
        """Multiply one number, or else the "width" of all components, which leaves the spread of their means alone.

        `typical` and the variances grow together, so the change in its Wishart density cancels the move's Jacobian.
        """
        if name != "width":
            return self._replace(**{name: factor * getattr(self, name)})
        return self._replace(
            typical=factor * self.typical, variances=factor * self.variances, mean_rows=factor * self.mean_rows
        )


# Terms of the log-posterior, each with the Metropolis moves that change only that term and the hyperprior.
_MOVES = {
    Prior.log_chance_of_partition: ["concentration"],
    Prior.log_chance_of_typical: ["plainness"],
    Prior.log_likelihood: ["mean_rows", "likeness", "width"],
}


def _with_new_matrices(prior: Prior, clusters: Clusters, random: np.random.Generator) -> Prior:
    """Gibbs steps: draw the components' precisions, `typical` given those, and the variances given that."""
    precisions = _draw_wisharts(prior.dof + clusters.sizes, prior.posterior_scales(clusters), random)
    dof = prior.typical_dof + len(precisions) * prior.dof
    inverse_scale = np.diag(prior.typical_dof / prior.variances) + prior.dof * precisions.sum(0)
    (typical,) = _draw_wisharts(np.array([dof]), inverse_scale[None], random)
    gammas = random.gamma(VARIANCE_SHAPE + prior.typical_dof / 2, size=len(typical))
    variances = (VARIANCE_SCALE + prior.typical_dof / 2 * typical.diagonal()) / gammas
    return prior._replace(typical=typical, variances=variances)


def move_prior(prior: Prior, clusters: Clusters, random: np.random.Generator) -> Prior:
    """One turn of every move, which leaves the posterior of the prior, given the partition, as it is."""
    prior = _with_new_matrices(prior, clusters, random)
    for term, names in _MOVES.items():
        height = term(prior, clusters) + prior.log_hyperprior()
        for name in names:
            proposal = prior.stretched(name, math.exp(_STEP * random.standard_normal()))
            proposed_height = term(proposal, clusters) + proposal.log_hyperprior()
            if proposed_height > height - random.standard_exponential():
                prior, height = proposal, proposed_height
    return prior
