"""Each variant's gain or loss against the reference, side by side for all tasks."""

from collections.abc import Iterator

from mdlbench.report.evidence import Evidence, with_table
from mdlbench.report.page import Section
from mdlbench.report.tables import marked, number

_SIGNIFICANT = 0.05


def ablation(evidence: Evidence) -> Iterator[Section]:
    rows = evidence.comparisons
    if rows.empty:
        return
    rows = rows.assign(
        task=rows["dataset"] + " " + rows["n_train"].astype(str),
        text=rows["difference"].map(number) + (rows["p_corrected"] < _SIGNIFICANT).map({True: "", False: " ns"}),
    )
    rows["text"] = marked(rows["text"], rows["unmixed"] + rows["reference_unmixed"])
    values, shown = (
        rows.pivot(index="entry", columns="task", values=column).rename_axis(index="model", columns=None).reset_index()
        for column in ("difference", "text")
    )
    text = (
        f"Testing error minus that of {', '.join(rows['reference'].unique())}, in nats a row on common splits; "
        "negative is a gain. ns marks a difference that is not significant at 5% after correction."
    )
    yield with_table(Section("Ablation", text), evidence.out, "ablation", values, shown.fillna(""))
