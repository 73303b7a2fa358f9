"""What a model keeps of its training rows, to judge other rows by. It holds no row. See docs/formats.md."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.model import saving
from mdlbench.model.drift import QUANTILES, Bins, Census, bin_count
from mdlbench.model.mixture import Mixture
from mdlbench.model.outliers import MEMBERS, Calibration, Margins, Panel, has_margins
from mdlbench.model.survival import Survival
from mdlbench.model.validity import check_mixture, require

_PREFIX = "reference"


class Reference(NamedTuple):
    # For outliers.
    margins: Margins
    panel: Panel
    calibration: Calibration
    # For drift.
    bins: Bins
    census: Census
    held_out_shares: np.ndarray  # (clusters,) of the rows, when each is assigned by cells that have not seen it
    # For multiple imputation: batches, whose fits are densities that the training rows might equally have given.
    replicates: tuple[Mixture, ...]

    def whole(self) -> "Reference":
        return self


def to_arrays(reference: Reference) -> tuple[saving.Header, saving.Arrays]:
    margins, panel, calibration, bins, census, held_out_shares, replicates = reference
    groups = {
        "margins": margins.survivals._asdict(),
        "units": margins.scaling._asdict(),
        "panel": {"typical": panel.typical},
        "of_panel": calibration.of_panel._asdict(),
        "of_verdict": calibration.of_verdict._asdict(),
        "held_out": {"shares": held_out_shares},
        "bins": bins._asdict(),
        "census": census._asdict() | {"counts": np.concatenate(census.counts)},
    }
    batches = {"panel": panel.batches, "replicates": replicates}
    for kind, its_batches in batches.items():
        groups |= {f"{kind}{number}": saving.mixture_arrays(batch) for number, batch in enumerate(its_batches, 1)}
    arrays = {name: array for group, own in groups.items() for name, array in saving.prefixed(group, own).items()}
    header = {kind: [saving.schema_header(batch.schema) for batch in own] for kind, own in batches.items()}
    return {_PREFIX: header}, saving.prefixed(_PREFIX, arrays)


def from_arrays(header: saving.Header, arrays: saving.Arrays, schema: Schema) -> Reference | None:
    """For a model of this schema. None if it was stored without a reference."""
    if _PREFIX not in header:
        return None
    arrays = saving.under(_PREFIX, arrays)

    def group(name: str) -> saving.Arrays:
        return saving.under(name, arrays)

    def batches(kind: str) -> tuple[Mixture, ...]:
        numbered = enumerate(header[_PREFIX][kind], 1)
        return tuple(saving.mixture_from(own, group(f"{kind}{number}")) for number, own in numbered)

    census = Census(**group("census"))  # type: ignore[arg-type]
    edges = np.cumsum([1 + bin_count(column) for column in schema.shown])
    return Reference(
        Margins(Scaling(**group("units")), Survival(**group("margins"))),
        Panel(batches("panel"), group("panel")["typical"]),
        Calibration(Survival(**group("of_panel")), Survival(**group("of_verdict"))),
        Bins(**group("bins")),
        census._replace(counts=tuple(np.split(census.counts, edges[:-1]))),
        group("held_out")["shares"],
        batches("replicates"),
    )


def check_reference(reference: Reference, schema: Schema) -> None:
    """Raise a ValueError that names the fault, unless arrays from a file suit a model of this schema."""
    margins, panel, calibration, bins, census, held_out_shares, replicates = reference
    for batch in (*panel.batches, *replicates):
        for fit in range(len(batch.weights)):
            check_mixture(trees.take(trees.for_fits(batch, np.s_[fit : fit + 1]), 0), schema)
    members = sum(len(batch.weights) for batch in panel.batches)
    require(len(panel.typical) == members and members in (0, MEMBERS), "the panel is incomplete")
    for knots, shares, scale in (margins.survivals, *calibration):
        has_shapes = knots.shape == shares.shape and scale.shape == knots.shape[:-1]
        require(has_shapes and ((shares > 0) & (shares <= 1)).all() and (scale > 0).all(), "a p-value is impossible")
    require(held_out_shares.shape == census.clusters.shape, "the clusters disagree")
    sides = 2 * sum(map(has_margins, schema.columns))
    lengths = [1 + bin_count(column) for column in schema.shown]
    has_columns = bins.quantiles.shape == (len(lengths), QUANTILES) and list(map(len, census.counts)) == lengths
    require(has_columns and len(margins.survivals.scale) == sides, "the columns disagree")
