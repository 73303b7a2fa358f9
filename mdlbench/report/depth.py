"""Networks with learned priors against flat mixtures and the paper's network, and what their middle layer adds."""

from collections.abc import Iterator

from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section

_OTHERS = {"soft1": "flat", "gmm_map": "fixed prior", "softn": "paper"}
_LEARNED = {"learned2": "two layers", "learned3": "three layers"}


def depth(evidence: Evidence) -> Iterator[Section]:
    by_model = evidence.summary.groupby(["dataset", "n_train", "model_name"])
    errors = by_model["test_nll"].min().unstack()
    if not {*_OTHERS, *_LEARNED} <= set(errors):
        return
    lengths = by_model["mdl"].min().unstack()
    table = errors[[*_OTHERS, *_LEARNED]].rename(columns=_OTHERS | _LEARNED).rename_axis(columns=None)
    table["lead"] = errors[list(_OTHERS)].min(axis=1) - errors["learned2"]
    table["middle gain"] = errors["learned2"] - errors["learned3"]
    table["middle evidence"] = lengths["learned2"] - lengths["learned3"]
    text = (
        "Testing errors, in nats a row. The lead is that of two learned layers over the best of the first three "
        "models. The last two columns are what a middle layer adds: to the held-out log-likelihood of a row, and to "
        "the log-evidence of all training rows."
    )
    yield evidence.with_table(Section("Depth", text), "depth", table.reset_index())
