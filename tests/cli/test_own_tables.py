"""From a file to clusters, and from a saved model to new rows."""

import re
import signal
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from mdlbench import load, plots
from mdlbench.datasets.files import read_table
from mdlbench.datasets.own import as_sample
from mdlbench.errors import InputError


@pytest.fixture
def table(base, truth, command):
    frame = pd.DataFrame(base, columns=["$\\bad{$", "<script>"]).round(3)
    frame.insert(0, "id", [f"=P{i}" for i in range(300)])
    frame["town"] = np.array(["north", "=east", "south"])[truth]
    frame["kind"] = np.array(["a", "b", "c"])[truth]
    frame.loc[::9, "<script>"] = np.nan
    frame.to_csv("my table.csv", sep=";", index=False, na_rep="NA")
    return frame


def test_fit_then_apply(command, table, truth):
    status, printed, _ = command(
        "task=fit", "dataset=file", "dataset.path=my table.csv", "dataset.label=kind", "out=fit"
    )
    assert status == 0
    assert "Used as categorical: town" in printed
    assert "Left out (identifier): id" in printed
    rows, model = pd.read_csv("fit/rows.csv"), load("fit/model.npz")
    assert list(rows.columns[:8]) == [
        "row",
        "id",
        "kind",
        "cluster",
        "cluster_2",
        "probability",
        "log_density",
        "outlier_score",
    ]
    np.testing.assert_allclose(rows.iloc[:, 8:11], model.predict_proba(table[model.feature_names_in_]), atol=1e-12)
    assert list(rows.columns[11:]) == ["outlier_pvalue", "outlier_reason"]
    assert rows["id"][0] == "'=P0"
    assert adjusted_rand_score(truth, rows["cluster"]) == 1
    np.testing.assert_allclose(rows["log_density"], model.score_samples(table[model.feature_names_in_]))
    page = Path("fit/report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.count("<img") == 3

    table.iloc[[250, 9], :0:-1].to_excel("new.xlsx", index=False)
    words = ["task=apply", "dataset=file", "model_file=fit/model.npz", "out=applied"]
    assert command(*words, "dataset.path=new.xlsx")[0] == 0
    np.testing.assert_allclose(pd.read_csv("applied/rows.csv")["log_density"], rows["log_density"][[250, 9]])
    table.drop(columns="town").to_csv("short.csv", index=False)
    assert "no column 'town'" in command(*words, "dataset.path=short.csv")[2]

    _, axes = plt.subplots(3)
    assert plots.plot_network(model, table[model.feature_names_in_], ax=axes[0]) is axes[0]
    assert len(axes[0].patches) == 4
    assert len(plots.plot_layers(model, ax=axes[1]).lines) == 3
    assert len(plots.plot_profiles(model, ax=axes[2]).get_yticklabels()) == 5
    plt.close()


def test_a_gaussian_baseline_is_refused_on_a_mixed_table_until_mended(command, table, no_figures):
    words = ["dataset=file", "dataset.path=my table.csv", "model=gmm", "repeats=2"]
    for mend in ("dataset.family=gaussian", "dataset.complete_rows=true"):
        status, _, errors = command(*words)
        assert status == 1
        assert mend in errors
        words.append(mend)
    assert command(*words)[0] == 0


def test_held_out_error_on_a_mixed_table_with_a_rare_category(command, table):
    table.loc[0, "town"] = "west"
    table.drop(columns="kind").to_csv("rare.csv", index=False)
    assert command("dataset=file", "dataset.path=rare.csv", "train_size=0.3", "repeats=6", "out=o")[0] == 0
    assert list(pd.read_csv("o/summary.csv")["failed"]) == [0]


@pytest.mark.parametrize("last", ["4", "4+"])
def test_number_codes_are_categories_when_the_user_says_so(tmp_path, last):
    path = tmp_path / "grades.csv"
    pd.DataFrame({"grade": ["1", "2", "3", last] * 3, "height": np.arange(12) / 7}).to_csv(path, index=False)
    sample = as_sample(read_table(path, categorical=["grade"]))
    assert sample.families == {"grade": "categorical", "height": "gaussian"}
    assert list(sample.values["grade"].cat.categories) == ["1", "2", "3", last]


def test_text_that_is_called_gaussian_is_named(table):
    with pytest.raises(InputError, match="column 'town': 'north' is not a number"):
        as_sample(read_table("my table.csv"), {"town": "gaussian"})


def test_a_folder_is_streamed_resumed_and_scored(command, table, monkeypatch, no_figures, with_progress):
    monkeypatch.setattr("mdlbench.data.survey.MOST_ROWS", 100)
    Path("parts").mkdir()
    table["count"] = np.arange(300) % 3
    for i in range(3):
        table[100 * i : 100 * i + 100].to_parquet(f"parts/{i}.parquet", index=False)
    words = ["dataset=file", "dataset.path=parts", "dataset.label=kind", "dataset.weight=count"]
    with monkeypatch.context() as killed:
        killed.setattr("mdlbench.cli.fit.describe_rows", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        assert command("task=fit", *words, "out=fit")[0] == 130
    status, printed, bars = command("task=fit", *words, "out=fit")
    assert status == 0 and "Going on from pass" in printed + bars and "Pass 1" not in bars and "Writing: 100%" in bars
    assert not Path("fit/checkpoint.npz").exists()
    rows, model = pd.read_csv("fit/rows.csv"), load("fit/model.npz")
    scores = model.score_samples(used := table[model.feature_names_in_])
    np.testing.assert_allclose(rows["log_density"], scores)
    mean, whole = np.average(scores, weights=table["count"]), clone(model).fit(used, sample_weight=table["count"])
    assert mean == pytest.approx(whole.score(used, sample_weight=table["count"]), abs=0.01)
    assert (
        f"300 rows. Their weights sum to 300, and count in what follows. Their mean log-density is {mean:.3f}"
        in printed
    )
    counts = rows.groupby("cluster")["count"].agg(["size", "sum"])
    np.testing.assert_array_equal(pd.read_csv("fit/cells.csv")[["rows", "weighted_rows"]], counts)
    assert rows[["file", "row"]].to_numpy().tolist() == [[f"{i}.parquet", n + 1] for i in range(3) for n in range(100)]
    file, row = rows.loc[rows["outlier_score"].idxmax(), ["file", "row"]]
    page = Path("fit/report.html").read_text("utf-8")
    assert re.search(rf">\s*{row}\s*</td>\s*<td[^>]*>\s*{file}\s*<", page) and not re.search(r"=P\d+\s*<", page)
    assert command("task=apply", *words, "model_file=fit/model.npz", "out=applied")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("applied/rows.csv"), rows)
    assert "is inside parts" in command("task=apply", *words, "model_file=fit/model.npz", "out=parts/out")[2]
