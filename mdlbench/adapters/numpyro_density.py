"""Any NumPyro model as a scikit-learn density estimator."""

import inspect
import math
import pkgutil
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from numpyro.infer import autoguide
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mdlbench.adapters import diagnostics, inference
from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.inspection import Inspected, check_rows, inspect_sites, refuse
from mdlbench.adapters.predictive import Predictive
from mdlbench.adapters.program import OBSERVED, Program, Values
from mdlbench.adapters.row_latents import GROUP_SIZE
from mdlbench.adapters.standardized import BLOCK_ROWS, StandardizedDensity
from mdlbench.arrays.backends import load_jax
from mdlbench.errors import InputError, check_choice, check_format, check_number, describe_error
from mdlbench.families import GAUSSIAN

FORMAT = 2  # of its pickles
_LARGE_TABLE = 1000  # from so many numbers on, slower compiling is repaid by faster steps
_MOST_SCORE_ERROR = 0.1  # the logarithm of an estimate is too low by about half its squared error
_AUTOGUIDES = [
    f"Auto{name}"
    for name in ("Normal", "DiagonalNormal", "MultivariateNormal", "LowRankMultivariateNormal", "BNAFNormal", "Delta")
]


def _located(argument: str, target: str | Callable) -> Callable:
    try:
        found = pkgutil.resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the {argument} {target!r}: {describe_error(error)}") from error
    if not callable(found):
        raise InputError(
            f"{argument} must be a function, or its dotted name, as in my_module.my_model; got {target!r}."
        )
    return found


def _guide(guide: str | Callable) -> Callable | None:
    if not isinstance(guide, str) or "." in guide:
        return _located("guide", guide)
    check_choice("guide, unless it is a function or a dotted name,", guide, ["normal", *_AUTOGUIDES])
    return getattr(autoguide, guide) if guide != "normal" else None


def _no_guide(*rows: object, **arguments: object) -> None:
    """For a model that has parameters only."""


class NumPyroDensity(StandardizedDensity):
    """The posterior predictive density of a NumPyro model: the mean density of its draws, in the data's units.

    Parameters
    ----------
    model : callable or str
        `model(X, **arguments)`, or its dotted name. Its observed site "x" is X, with rows that are independent given
        the shared latent sites. It also gets the keywords `units`, `families` and `levels`, if it names them.
    arguments : dict, optional
    inference : {"svi", "nuts", "map"}, default="svi"
    guide : str or callable, default="normal"
        For "svi": mean-field normal, a NumPyro autoguide or its name, or a function with the model's arguments.
    n_starts : int, default=4
        The restarts of "svi" and "map".
    keep : {"best", "all"}, default="best"
        The restart with the lowest loss, or the mean density of all.
    n_steps : int, default=3000
        Of Adam, in each restart.
    step_size : float, default=0.03
        The first; it falls to a tenth.
    n_chains, n_warmup, max_tree_depth : int, default=4, 500 and 10
        For "nuts".
    n_draws : int, default=1000
        From each chain, or each restart of "svi".
    start : callable or str, optional
        `start(X, random, **arguments)` gives first values for some sites, from a NumPy generator.
    standardize : bool, default=True
        Whether the model sees each column of measurements with mean 0 and variance 1.
    family : str or dict, default="gaussian"
        As for `SoftN`. The model sees categories as codes from 0, and counts as they are.
    random_state : int, optional
    n_particles : int, default=8
        If each row has continuous latents: the importance samples of them, for each row and each draw.

    Attributes
    ----------
    posterior_ : dict of ndarray of shape (n_chains or restarts kept, n_draws, ...)
        By name, the draws of each latent and deterministic site that all rows share.
    diagnostics_ : dict of float
        `r_hat`, `ess` and `divergences` for "nuts"; else `elbo_levelled`, which is 1 or 0. If each row has
        continuous latents, `score_error` is the mean of `score_errors` over some training rows.
    losses_ : ndarray of shape (restarts kept, n_steps)
        The negative ELBO at each step.
    units_ : (centre, scale, blur)
        The model saw `(X - centre) / scale`.

    Examples
    --------
    >>> import numpyro, numpyro.distributions as dist
    >>> from mdlbench import NumPyroDensity
    >>> def one_gaussian(X):
    ...     mean = numpyro.sample("mean", dist.Normal().expand([X.shape[1]]))
    ...     numpyro.sample("x", dist.Normal(mean).to_event(1), obs=X)
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> fitted = NumPyroDensity(one_gaussian, random_state=0).fit(X)
    >>> fitted.score_samples(X).shape, fitted.posterior_["mean"].shape
    ((30,), (1, 1000, 2))
    """

    _is_checked = False  # a built-in program has tests instead, and saves compiling the check
    n_particles = 8  # for pickles that lack it

    def __init__(
        self,
        model: Callable | str,
        arguments: Mapping[str, Any] | None = None,
        inference: str = "svi",
        *,
        guide: Callable | str = "normal",
        n_starts: int = 4,
        keep: str = "best",
        n_steps: int = 3000,
        step_size: float = 0.03,
        n_chains: int = 4,
        n_warmup: int = 500,
        max_tree_depth: int = 10,
        n_draws: int = 1000,
        start: Callable | str | None = None,
        standardize: bool = True,
        family: str | Mapping = GAUSSIAN,
        random_state: int | None = None,
        n_particles: int = 8,
    ) -> None:
        self.model = model
        self.arguments = arguments
        self.inference = inference
        self.guide = guide
        self.n_starts = n_starts
        self.keep = keep
        self.n_steps = n_steps
        self.step_size = step_size
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.max_tree_depth = max_tree_depth
        self.n_draws = n_draws
        self.start = start
        self.standardize = standardize
        self.family = family
        self.random_state = random_state
        self.n_particles = n_particles

    def _arguments(self) -> dict[str, Any]:
        """The keywords that are compiled in."""
        if not isinstance(self.arguments or {}, Mapping):
            raise InputError(f"arguments must be a mapping, as in {{count: 2}}; got {self.arguments!r}.")
        return dict(self.arguments or {})

    def _inspected(self) -> Inspected:
        return inspect_sites(Program.of(*self._call), self._table_shape, self._given)

    def _predictive(self, draws: Values | None = None) -> Predictive:
        groups = math.ceil(self.n_particles / GROUP_SIZE)
        return Predictive(self._inspected().program, self._given, draws or self._draws, groups)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_draws")

    def _fit(self, rows: np.ndarray) -> None:
        for fitted in ("_draws", "_typical_draw", "posterior_"):
            self.__dict__.pop(fitted, None)
        check_choice("inference", self.inference, ("svi", "nuts", "map"))
        check_choice("standardize", self.standardize, (True, False))
        check_counts(minimum=2 * GROUP_SIZE, n_particles=self.n_particles)  # an error needs two groups
        model, arguments = _located("model", self.model), self._arguments()
        named = inspect.signature(model).parameters
        columns = {"families": tuple(map(str, self._families)), "levels": tuple(self._levels.tolist())}
        self._call = model, {name: value for name, value in columns.items() if name in named} | arguments
        self._rows, self._table_shape = rows, rows.shape
        self._given = {"units": self.units_} if "units" in named else {}

        found, discrete = self._inspected(), self._families != GAUSSIAN
        if discrete.any() and not columns.keys() & named and not (discrete.all() and found.is_discrete):
            mend = "Name the keyword `levels` or `families` in it, or add dataset.family=gaussian"
            refuse(found.program, f"some columns are discrete, and it cannot know which. {mend}")
        if not self._is_checked:
            check_rows(found.program, rows, self._given, self.standardize and not discrete.all())
        row_latents = list(found.program.row_axes)
        if not (found.continuous.keys() - row_latents or found.params):
            refuse(found.program, "it has no continuous latent site or parameter to infer that all rows share")
        if row_latents and self.inference == "map":
            raise InputError(f'A mode over {row_latents}, which each row has to itself, overfits. Use "svi" or "nuts".')
        self._draws = (self._sample if self.inference == "nuts" else self._optimise)(found)
        if row_latents:
            self._note_score_error()

    def _note_score_error(self) -> None:
        some = self._rows[:: math.ceil(len(self._rows) / BLOCK_ROWS)]
        error = self.diagnostics_["score_error"] = float(self._predictive().standard_errors(some).mean())
        if not error <= _MOST_SCORE_ERROR:
            message = f"A row's score has a standard error of {error:.2g} nats, and is too low. Raise n_particles."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _runs(self, run: Callable, found: Inspected, method: tuple, count: int) -> tuple:
        """The results of `count` restarts or chains, stacked."""
        random, size = np.random.default_rng(self.random_state), sum(map(math.prod, found.continuous.values()))
        static = found.program, method, (*found.continuous, *found.params)
        is_long = self.inference == "nuts" or self._rows.size >= _LARGE_TABLE

        def once() -> tuple:
            first = {}
            if self.start is not None:
                first = _located("start", self.start)(self._rows, random, **self._call[1], **self._given)
            if unknown := set(first) - set(found.continuous):
                raise InputError(f"start gives {sorted(unknown)}, but the latent sites are {list(found.continuous)}.")
            first = {name: np.broadcast_to(own, found.continuous[name]) for name, own in first.items()}
            start = inference.Start.draw(random, first, size, self.n_steps + self.n_draws)
            return load_jax().run(run, static, start, self._rows, self._given, heavy=is_long)

        return jax.tree.map(lambda *each: np.stack(each), *(once() for _ in range(count)))

    def _optimise(self, found: Inspected) -> Values:
        check_counts(n_starts=self.n_starts, n_steps=self.n_steps, n_draws=self.n_draws)
        check_choice("keep", self.keep, ("best", "all"))
        check_number("step_size", self.step_size, 0)
        guide, n_draws = (autoguide.AutoDelta, 1) if self.inference == "map" else (_guide(self.guide), self.n_draws)
        guide, n_draws = (guide, n_draws) if found.continuous else (_no_guide, 1)
        method = inference.Variational(guide, self.n_steps, self.step_size, n_draws)
        draws, losses = self._runs(inference.optimise, found, method, self.n_starts)
        finals = diagnostics.final_losses(losses)
        if not (sound := np.flatnonzero(np.isfinite(finals))).size:
            raise InputError("The loss is not finite in any restart. Lower step_size, give a start, or mend the model.")
        kept = sound[np.argsort(finals[sound])][: 1 if self.keep == "best" else None]
        self.losses_ = losses[kept]
        self.diagnostics_ = {"elbo_levelled": float(diagnostics.levelled_off(self.losses_, len(self._rows)))}
        if not self.diagnostics_["elbo_levelled"]:
            warnings.warn("The ELBO was still rising. Raise n_steps or step_size.", ConvergenceWarning, stacklevel=4)
        return {name: own[kept] for name, own in draws.items()}

    def _sample(self, found: Inspected) -> Values:
        check_counts(n_chains=self.n_chains, n_warmup=self.n_warmup, max_tree_depth=self.max_tree_depth)
        # Split R-hat needs two draws in each half of a chain.
        check_counts(minimum=4, n_draws=self.n_draws)
        if found.params:
            raise InputError(f'NUTS cannot learn the parameters {list(found.params)}. Give them priors, or use "svi".')
        method = inference.Sampler(self.n_warmup, self.n_draws, self.max_tree_depth)
        draws, self._diverged = self._runs(inference.run_chain, found, method, self.n_chains)
        if not np.isfinite(watched := diagnostics.watched(self._predictive(draws).scores, self._rows)).all():
            raise InputError("A chain found no values that give every row a density. Give a start, or mend the model.")
        self.diagnostics_ = diagnostics.of_chains(watched, self._diverged)
        diagnostics.warn_if_unmixed(self.diagnostics_)
        return draws

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return self._predictive().log_density(rows)

    def score_errors(self, X: ArrayLike) -> np.ndarray:
        """The standard error in each row's score from integrating its continuous latents out; 0 if it has none."""
        rows = self._standardize(X)
        return self._predictive().standard_errors(rows)

    @cached_property
    def _typical_draw(self) -> Values:
        predictive = self._predictive()
        return predictive.most_typical(self._rows) if "r_hat" in self.diagnostics_ else predictive.mean_of_first_run()

    @available_if(lambda self: not hasattr(self, "_draws") or self._inspected().has_clusters)
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's likeliest value of its enumerable site, or component of a mixture, under one typical draw."""
        rows = self._standardize(X)
        return self._predictive().labels(rows, self._typical_draw)

    @property
    def families_(self) -> dict[int, str]:
        """A discrete site "x" gives every column a mass, whatever `family` says."""
        declared = super().families_
        if not self._inspected().is_discrete:
            return declared
        return {column: "discrete" if kind == GAUSSIAN else kind for column, kind in declared.items()}

    @cached_property
    def posterior_(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        return self._predictive().with_derived(self._rows)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds what was worked out from the training rows, but not the rows."""
        state = {name: value for name, value in super().__getstate__().items() if name != "_rows"}
        if self.__sklearn_is_fitted__():
            state["posterior_"] = self.posterior_
            if self._inspected().has_clusters:
                state["_typical_draw"] = self._typical_draw
        return state | {"_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state.pop("_format", 1), FORMAT, "This pickle")
        if "_rows" in state:  # format 1
            state["_table_shape"] = state["_rows"].shape
        super().__setstate__(state)

    def to_arviz(self, X: ArrayLike | None = None) -> Any:
        """Export the draws, with the training rows and each one's log-likelihood in the data's units.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns), optional
            The training rows. Only a model from a pickle needs them, and without them it exports its draws alone.

        Returns
        -------
        xarray.DataTree
            ArviZ's format, with the restarts of "svi" as its chains.
        """
        if find_spec("arviz_base") is None:
            raise InputError("Exporting needs the optional package arviz-base: pip install arviz-base")
        from arviz_base import from_dict

        groups = {"posterior": self.posterior_}
        rows = getattr(self, "_rows", None) if X is None else self._standardize(X)
        if rows is not None:
            groups["log_likelihood"] = {OBSERVED: self._predictive().scores(rows) + self.units_.log_jacobian(rows)}
            groups["observed_data"] = {OBSERVED: self.units_.centre + self.units_.scale * rows}
        if "r_hat" in self.diagnostics_:
            groups["sample_stats"] = {"diverging": self._diverged}
        return from_dict(groups)
