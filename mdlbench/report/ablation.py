"""Each variant's gain or loss against the reference, side by side for all tasks."""

from collections.abc import Iterator

from mdlbench.report.evidence import Evidence
from mdlbench.report.page import Section
from mdlbench.report.tables import failure_marks, marked, number

_SIGNIFICANT = 0.05


def ablation(evidence: Evidence) -> Iterator[Section]:
    rows = evidence.comparisons
    if rows.empty:
        return
    rows = rows.assign(
        task=rows["dataset"] + " " + rows["n_train"].astype(str),
        text=rows["difference"].map(number) + (rows["p_corrected"] < _SIGNIFICANT).map({True: "", False: " ns"}),
    )
    rows["text"] = marked(rows["text"] + failure_marks(rows), rows["unmixed"] + rows["reference_unmixed"])
    values, shown = (
        rows.pivot(index="entry", columns="task", values=column).rename_axis(index="model", columns=None).reset_index()
        for column in ("difference", "text")
    )
    text = (
        f"The difference in {evidence.shown.title} from {', '.join(evidence.labels[rows['reference'].unique()])}, on "
        f"common splits; {evidence.shown.better} is a gain. ns marks one that is not significant at 5% by the paired "
        "t-test, adjusted for the number of cells."
    )
    if failure_marks(rows).any():
        text += " † Failed fits are left out of the difference."
    shown["model"] = shown["model"].map(evidence.labels)
    yield evidence.with_table(Section("Ablation", text), "ablation", values, shown.fillna(""))
