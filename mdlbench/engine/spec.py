"""A plain description of a fit: which network to fit, how to start it, and when to stop."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdlbench.data.schema import Schema
from mdlbench.errors import InputError

Strength = tuple[float, float]  # of a link. Only the shape link has a second: that of its diagonal parent


@dataclass(frozen=True)
class Restarts:
    """How a fit starts. Each restart is by default a k-means of the rows, and the cheapest one at its end is kept."""

    count: int | None = 1
    """None chooses the number and their kinds by the table's size, and is not for a batch. See `restarts.py`."""
    probes_columns: bool = False
    """Whether the first restart also tries k-means on single columns."""
    whitens: bool = False
    """Whether k-means sees the rows whitened, and so finds groups that lie side by side."""
    rough: bool = False
    """Whether k-means stops after one round, as suits one of many fits that are averaged."""
    pools_covariances: bool = False
    """Whether layer 1 starts with equal weights, and with the covariance of all the rows. In hundreds of columns,
    the clusters' own covariances would lock the k-means partition in."""


@dataclass(frozen=True)
class Spec:
    """The specs of one batch may differ only in `layers` (at one depth), `strength` and `blur`."""

    # The network.
    layers: tuple[int, ...]  # the number of cells in each, from the rows upward
    link: str = "kl"  # a key of `LINKS`
    strength: Strength | None = (1.0, 1.0)  # None is "auto": the conjugate link learns it
    max_parents: int | None = None  # 1 is HardN, and None is SoftN
    learns_upper_weights: bool = False
    tails: bool = False  # whether Gaussian cells of layer 1 are Student t
    warp: bool = False  # whether to learn warps of the columns; for a lone fit
    blur: float | None = None  # None is "auto"
    blur_multipliers: tuple[float, ...] | None = None  # for each column: multiplies the blur once the start is made

    # The optimisation.
    restarts: Restarts = Restarts()
    exact: bool = True  # whether cells are relocated in closed form where they can be, or by natural gradient
    dropout: float = 0.0
    max_iter: int = 200
    tol: float = 1e-4

    # The arithmetic.
    dtype: str = "float64"
    backend: str = "auto"
    padded_layers: tuple[int, ...] | None = None  # wider `layers` for the arrays, so that shapes share compiled code
    keeps_history: bool = True  # of the cost at each iteration

    def shared_part(self) -> "Spec":
        """What the specs of one batch must agree on. All that may differ is set to 1."""
        return replace(self, layers=(1,) * len(self.layers), strength=(1.0, 1.0), blur=1.0)

    def with_one_restart(self) -> "Spec":
        return replace(self, restarts=replace(self.restarts, count=1))


class Starts(NamedTuple):
    """What each fit of a batch starts from. There is one fit for each seed."""

    seeds: np.ndarray  # (fits,)
    responsibilities: np.ndarray | None = None  # (fits or 1, 1 restart, cells, rows), which take the place of k-means
    soften: bool = True  # whether discrete cells may start from softer responsibilities than these
    strengths: tuple[np.ndarray, ...] = ()  # for each layer, the (fits, blocks) from which learned strengths start

    @classmethod
    def lone(cls, seed: int, responsibilities: np.ndarray | None = None, soften: bool = True) -> "Starts":
        """For one fit, from a seed or from `(rows, cells)` responsibilities."""
        if responsibilities is not None:
            responsibilities = np.ascontiguousarray(responsibilities.T)[None, None]
        return cls(np.array([seed]), responsibilities, soften)


def check_shape_link(schema: Schema, suggestion: str) -> None:
    if not schema.continuous or schema.is_tied:
        cause = "tied cells share one already" if schema.continuous else "no column is Gaussian"
        raise InputError(f'The "shape" link ties covariances, and {cause}. Use {suggestion}.')


def check_spec(spec: Spec, schema: Schema) -> None:
    """Refuse a spec that does not suit these columns."""
    if spec.link == "shape":
        check_shape_link(schema, 'link="reverse"')
    if schema.continuous < len(schema.columns) and spec.blur is not None and spec.blur >= 1:
        raise InputError(f"blur is a share of each row for discrete columns, so it must be below 1; got {spec.blur:g}.")
