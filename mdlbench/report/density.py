"""AutoN beside more than the benchmark's models: published likelihoods, scikit-learn's imputers, and real rows."""

from collections.abc import Iterator

import pandas as pd

from mdlbench.bench import store
from mdlbench.report.evidence import Evidence, means_over_datasets
from mdlbench.report.page import Section
from mdlbench.report.paper import published

_IMPUTATION = {
    "imputation_error": "own error",
    "iterative_imputer_error": "IterativeImputer",
    "knn_imputer_error": "KNNImputer",
    "imputation_coverage": "own coverage",
}
_SAMPLES = {"impossible_samples": "impossible", "sample_auc": "AUC", "sample_distance": "distance"}


def binary(evidence: Evidence) -> Iterator[Section]:
    rows = evidence.summary[evidence.summary["dataset_name"] == "binary"]
    if rows.empty:
        return
    configs = store.list_settings(evidence.out).set_index("setting")["config"]
    ours = {
        "table": rows["setting"].map(configs).map(lambda config: config["dataset_config"]["table"].lower()),
        "model": rows["entry_label"],
        "log_likelihood": -rows["test_nll"],
        "standard_error": rows["test_nll_se"],
        "fit_seconds": rows["fit_seconds"],
    }
    text = (
        "The mean log-likelihood of the standard test rows; higher is better. The standard error is over seeds. "
        "LearnSPN and ID-SPN are from Table 1 of Rooshenas and Lowd (ICML 2014), and EoNADE is from "
        "Uria, Murray and Larochelle (ICML 2014)."
    )
    table = pd.DataFrame(ours).merge(published("binary"), how="left")
    yield evidence.with_table(Section("Binary benchmark", text), "binary", table)


def imputation(evidence: Evidence) -> Iterator[Section]:
    table = evidence.measured(_IMPUTATION, required="imputation_error", keys=["dataset", "n_train"])
    if table.empty:
        return
    means = means_over_datasets(table, _IMPUTATION)
    text = (
        "One value of each test row is hidden, the same for all. An error is the root mean square miss, in standard "
        "deviations. The coverage is that of 90% intervals from multiple imputations."
    )
    table = pd.concat([table.astype({"n_train": str}), means.assign(n_train="")])
    yield evidence.with_table(Section("Imputation", text), "imputation", table)


def samples(evidence: Evidence) -> Iterator[Section]:
    table = evidence.measured(_SAMPLES, required="sample_auc", keys=["dataset", "n_train"])
    if table.empty:
        return
    text = (
        "The share of sampled rows that are impossible; the AUC at which gradient boosting tells samples from held-out "
        "rows; and the samples' distance from the nearest training row, over that of held-out rows."
    )
    yield evidence.with_table(Section("Samples", text), "samples", table)
