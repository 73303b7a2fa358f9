"""ClusterN's report on one table, and the comparison of clusterers."""

import dataclasses
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from mdlbench.bench.studies import constants, recovery
from mdlbench.datasets.problems import suites
from mdlbench.search.clusters.rule import Rule


def test_the_report_holds_what_a_client_asks(command, base, truth):
    table = pd.DataFrame(base, columns=["$\\bad{$", "=y"]).assign(grade=1 + truth + np.arange(300) % 3)
    table = table.assign(kind=np.array(["<b>", "c", "d"])[truth])[:250]
    table.iloc[7, 0] = 99999
    table.to_csv("table.csv", index=False)
    words = ["dataset=file", "dataset.path=table.csv", "dataset.label=kind"]
    status, printed, _ = command("task=fit", *words, "model=clustern", "model.noise=true", "out=fit")
    assert status == 0
    assert "250 rows form 3 clusters. 1 row is an outlier" in printed
    assert "Used as ordinal: grade" in printed
    rows, profiles = pd.read_csv("fit/rows.csv"), pd.read_csv("fit/clusters.csv")
    assert (rows["outlier_score"].idxmax(), rows["cluster"][7]) == (7, -1)
    np.testing.assert_allclose(rows[["probability_0", "probability_1", "probability_2"]].sum(axis=1), 1)
    means = table.groupby(rows["cluster"])["=y"].mean().drop(-1)
    np.testing.assert_allclose(profiles[profiles["column"] == "'=y"]["estimate"], means, atol=1e-3)
    page = Path("fit/report.html").read_text(encoding="utf-8")
    assert (page.count("← chosen"), "<b>" in page, "&lt;b&gt;" in page) == (1, False, True)
    assert Path("fit/figures/tree.png").exists()
    assert command("task=apply", *words, "model_file=fit/model.npz", "out=applied")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("applied/rows.csv"), rows)


@pytest.mark.usefixtures("no_report")
def test_other_models_are_told_that_a_column_looks_ordinal(command, base):
    pd.DataFrame({"x": base[:, 0], "grade": np.arange(300) % 5}).to_csv("table.csv", index=False)
    printed = command("dataset=file", "dataset.path=table.csv", "model=gmm", "repeats=1")[1]
    assert "These look ordinal: grade" in printed


def test_a_model_with_only_fit_predict_joins_the_comparison(command, base, truth):
    rows = base[::4] / 3 + np.random.default_rng(1).normal(size=(75, 2))
    Path("own/model").mkdir(parents=True)
    Path("own/model/ward.yaml").write_text(
        "_target_: sklearn.cluster.AgglomerativeClustering\nn_clusters: ${layers[0]}\n"
    )
    Path("own/model/absent.yaml").write_text("_target_: no_such_package.Model\nneeds: no_such_package\n")
    pd.DataFrame(rows).add_prefix("x").assign(label=truth[::4]).to_csv("own/table.csv", index=False)
    words = ["--config-dir", "own", "experiment=clustering", "hydra/launcher=basic", "out=out"]
    status, printed, _ = command(*words, "tables=own", "model=clustern,ward,hdbscan,absent")
    assert status == 0
    assert "absent is left out" in printed
    scores = pd.read_csv("out/clustering.csv").set_index(["count", "model"])
    assert set(scores.index) == {
        ("unknown", "clustern"),
        ("given", "clustern"),
        ("given", "ward"),
        ("unknown", "hdbscan"),
    }
    ward, own = scores.loc["given", "ward"], scores["ari"]["given", "clustern"]
    assert ward["ari"] == pytest.approx(adjusted_rand_score(truth[::4], AgglomerativeClustering(3).fit_predict(rows)))
    assert (ward["wins"], ward["losses"]) == (own > ward["ari"] + 0.02, own < ward["ari"] - 0.02)
    assert "holds CSV files" in command(*words, "tables=own/model")[2]
    assert "experiment=clustering" in command("--config-dir", "own", "dataset=iris", "model=ward")[2]


def test_the_studies_on_generated_groups_run_and_refuse_unknown_names(command, monkeypatch):
    monkeypatch.setitem(suites.SWEEPS, "rows", (60,))
    monkeypatch.setattr(recovery, "_PEERS", ("kmeans_silhouette",))
    monkeypatch.setitem(constants.RIVALS, "clear_jump", (1.3,))
    with joblib.parallel_config("sequential"):
        assert command("experiment=recovery", "recovery.factors=[rows]", "recovery.draws=1", "out=out")[0] == 0
        assert (
            command("experiment=constants", "constants.names=[clear_jump]", "constants.problems=1", "out=out")[0] == 0
        )
    indices = pd.read_csv("out/recovery.csv").set_index("model")["ari"]
    assert set(indices.index) == {"bayes", "clustern", "kmeans_silhouette"} and indices.min() > 0.3
    assert pd.read_csv("out/constants.csv")["constant"].tolist() == ["in use", "clear_jump"]
    assert "'noise_columns'" in command("experiment=recovery", "recovery.factors=[noise]", "out=out")[2]


def test_every_constant_of_the_rule_has_an_ablation():
    assert set(constants.RIVALS) == {field.name for field in dataclasses.fields(Rule)}
