"""Many networks on one table, over widths, strengths, warps and starts, each with its evidence."""

from collections.abc import Sequence
from itertools import chain, cycle, groupby, islice
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from mdlbench.arrays.backends import NUMPY
from mdlbench.errors import InputError
from mdlbench.estimators.clustering.evidence import price
from mdlbench.estimators.training import Training
from mdlbench.network.driver import fit_networks
from mdlbench.network.fitted import FittedNetwork, free_parameters
from mdlbench.network.problem import Plan
from mdlbench.network.varied_starts import Starts
from mdlbench.tables.warps import PARAMETERS_A_WARP

_WIDTHS = ((1, 2, 3, 4), (5, 6, 7, 8), (10, 12, 15), (18, 22), (27, 33), (40,), (50,), (64,))
_ROWS_A_CELL, _ROWS_A_PARAMETER, _MOST_SHARING = 5, 3, 8
KINDS = ("standard", "white", "ward", "damped")
_DISCRETE_KINDS = KINDS + ("stretched",) * 12  # k-means finds few different partitions of few different rows
_FURTHER_FITS, _BEST_WIDTHS = 48, 4
_STILL_WIDENING = 0.02  # nats a row below the best evidence
# Classes of discrete rows overlap more, and part slowly.
_ENDING = {"gaussian": (40, 5e-4), "discrete": (100, 2e-5)}
_DISCRETE_BLUR = 0.05  # rows a cell. BIC is meant for the maximum likelihood, and a whole row would cost some nats
FEWEST_ROWS = 3.5


class Design(NamedTuple):
    view: int  # 0 for the rows as they are, 1 for warped ones
    cells: int
    strength: tuple[float, float]


class Member(NamedTuple):
    design: Design
    links: np.ndarray  # (rows, cells) the posterior, without the cells of very few rows
    evidence: float
    bic: float
    entropy: float


def best_first(members: Sequence[Member]) -> list[Member]:
    return sorted(members, key=lambda member: -member.evidence)


class Pool:
    """`views` are the same rows. Every member has at least `fewest` cells, or was started with them."""

    def __init__(self, views: Sequence[Training], fewest: int, random: np.random.Generator) -> None:
        self.views, self.fewest, self.random, self.weights = views, fewest, random, views[0].tables.weights[0]
        self.starts = [Starts(view.schema.observer, view.tables, random) for view in views]
        self.kinds, self.members, self.discrete = cycle(KINDS), list[Member](), not views[0].schema.continuous
        once, d = np.ones((1, 1, len(self.weights))), views[0].schema.observer.coupled
        # Few rows of many columns cannot pay for a covariance a cell: cells may all but share a diagonal or a full one.
        self.sharing = [(0.0, 20.0 * d), (10.0 * d, d / 2)] * (once.size < _ROWS_A_PARAMETER * d * (d + 1) / 2)
        self.wholes = [self.networks([Design(view, 1, (0, 0.3))], once, self.weights) for view in range(len(views))]

    def strengths(self, cells: int) -> list[tuple[float, float]]:
        """The rows that a cell borrows from its full and its diagonal parent. A lone cell's full parent is itself."""
        if self.discrete:
            return [(0, 0)]
        schema = self.views[0].schema
        d = schema.observer.coupled or min(schema.continuous, 4)
        usual = [(full * (cells > 1), own) for full, own in ((0, d / 3 + 0.5), (d / 2 + 1, 0.3), (2 * d + 2, 2 * d))]
        return usual + self.sharing * (cells <= _MOST_SHARING)

    def networks(self, designs: Sequence[Design], links: np.ndarray, weights: np.ndarray) -> FittedNetwork:
        """For designs of one view, from `(fits, cells, rows)` links, with `(fits, rows)` or `(rows,)` weights."""
        view, (_, cells, strengths) = self.views[designs[0].view], zip(*designs, strict=True)
        depth, (max_iter, tol) = (1, _ENDING["discrete"]) if self.discrete else (2, _ENDING["gaussian"])
        plan = Plan(view.schema.observer, (links.shape[1], 1)[:depth], "shape" if depth > 1 else "kl")
        widths = np.column_stack([cells, np.ones(len(cells))])[:, :depth]
        blur = _DISCRETE_BLUR * min(links.shape[1] / self.weights.sum(), 1) if self.discrete else np.nan
        settings = view.settings(np.zeros(len(cells)), widths, strengths, max_iter, blur=blur, dropout=0, tol=tol)
        return fit_networks(plan, view.tables._replace(weights=np.atleast_2d(weights)), settings, NUMPY, links[:, None])

    def _members(self, designs: Sequence[Design], links: np.ndarray, weights: np.ndarray) -> list[Member | None]:
        view, rows = self.views[designs[0].view], self.weights.sum()
        network, numbers = self.networks(designs, links, weights), view.tables.numbers
        density, strengths = network.density, np.array([design.strength for design in designs])
        likelihoods = ((density.log_density(numbers) + view.schema.log_jacobian(numbers)) * weights).sum(1)
        prices = NUMPY.run(price, (), network, rows, strengths, self.wholes[designs[0].view])
        likelihoods -= PARAMETERS_A_WARP / 2 * len(view.schema.warps) * np.log(rows)
        parameters = np.array([free_parameters(network.observer.family, design.cells) for design in designs])
        evidence, bics = likelihoods - prices, parameters * np.log(rows) - 2 * likelihoods
        kept = density.weights >= np.minimum(FEWEST_ROWS / rows, 1 / (4 * self.fewest + 4))
        posteriors = density._replace(weights=density.weights * kept).ask("posterior", numbers)
        entropies = (entr(posteriors).sum(2) * weights).sum(1)
        return [
            Member(design, posteriors[i][:, kept[i]], evidence[i], bics[i], entropies[i])
            if network.sound[i] and np.isfinite(evidence[i])
            else None
            for i, design in enumerate(designs)
        ]

    def fit(
        self, designs: Sequence[Design], starts: Sequence[np.ndarray | str], weights: np.ndarray | None = None
    ) -> list[Member | None]:
        """Each design from a kind of start, or from `(rows, cells)` links. None where the arithmetic broke down."""

        def batch_of(place: int) -> tuple[int, int]:
            return designs[place].view, sum(designs[place].cells > widths[-1] for widths in _WIDTHS)

        batches = []
        for (view, _), group in groupby(sorted(range(len(designs)), key=batch_of), batch_of):
            places = list(group)
            links = np.zeros((len(places), max(designs[i].cells for i in places), len(self.weights)))
            if fresh := {at: i for at, i in enumerate(places) if isinstance(starts[i], str)}:
                kinds, counts = zip(*((starts[i], designs[i].cells) for i in fresh.values()), strict=True)
                links[list(fresh), : max(counts)] = self.starts[view].links(kinds, counts)
            for at, given in enumerate(starts[i] for i in places):
                if not isinstance(given, str):
                    links[at, : given.shape[1]] = given.T
            batches.append((places, links, self.weights if weights is None else weights[places]))
        fitted = NUMPY.each(lambda batch: self._members([designs[i] for i in batch[0]], *batch[1:]), batches)
        found = dict(zip(chain(*(batch[0] for batch in batches)), chain(*fitted), strict=True))
        return [found[place] for place in range(len(designs))]

    def _add(self, designs: Sequence[Design], starts: Sequence[np.ndarray | str]) -> list[Member]:
        members = list(filter(None, self.fit(designs, starts)))
        self.members = best_first(self.members + members)
        return members

    def _designs(self, width: int) -> list[Design]:
        return [Design(view, width, each) for view in range(len(self.views)) for each in self.strengths(width)]

    def _widen(self) -> None:
        most = max(len(self.weights) // _ROWS_A_CELL, min(len(self.weights) // 3, 2), self.fewest)
        ladder = sorted({self.fewest, *(width for width in chain(*_WIDTHS) if self.fewest < width <= most)})
        # A spiral looks like noise until there are cells enough to trace it.
        affordable = len(self.weights) / (2 * self.views[0].schema.observer.family.dimension)
        always = np.clip(affordable, 8, 8 if self.discrete else 33)
        for _, group in groupby(ladder, lambda width: sum(width > widths[-1] for widths in _WIDTHS)):
            widths = list(group)
            designs = sorted(chain(*map(self._designs, widths * (2 // len(self.views)))))
            added = self._add(designs, list(islice(self.kinds, len(designs))))
            widest = [each.evidence for each in added if each.design.cells == widths[-1]]
            if not self.members:
                raise InputError("No network could be fitted. Remove the extreme rows.")
            margin = _STILL_WIDENING * self.weights.sum()
            if widths[-1] >= always and max(widest, default=-np.inf) < self.members[0].evidence - margin:
                break

    def fill(self) -> list[Member]:
        """All members, best first.

        After widening while that pays, the best designs get further starts, and so do those of `fewest` cells. Then
        the best widths' best partitions start every design of their width.
        """
        self._widen()
        best = list(dict.fromkeys(member.design for member in self.members if member.design.cells > 1))
        kinds = _DISCRETE_KINDS if self.discrete else KINDS
        best = list(dict.fromkeys(best[: _FURTHER_FITS // len(kinds)] + self._designs(self.fewest) * (self.fewest > 1)))
        self._add([design for design in best for _ in kinds], kinds * len(best))
        partitions: dict[int, np.ndarray] = {}
        for member in (each for each in self.members if each.links.shape[1] > 1):
            partitions.setdefault(member.design.cells, member.links)
        designs = list(chain(*map(self._designs, list(partitions)[:_BEST_WIDTHS])))
        self._add(designs, [partitions[design.cells] for design in designs])
        return self.members

    def best_with(self, cells: int) -> Member:
        """For discrete rows, after further starts."""
        self._add(self._designs(cells) * len(_DISCRETE_KINDS), _DISCRETE_KINDS)
        return next(member for member in self.members if member.design.cells == cells)
