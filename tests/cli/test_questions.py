"""The report for a client, drift in task=apply, and the tables of task=sample and task=impute."""

import html
import re
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from mdlbench import ClusterN, SoftN
from mdlbench.bench.studies import outliers
from mdlbench.plots import style
from mdlbench.report import portraits

pytestmark = pytest.mark.usefixtures("no_figures")
QUESTION = "How many days did you spend abroad in the last twelve months, at work or on holiday?"


def clients(rows, seed):
    random = np.random.default_rng(seed)
    is_old = random.random(rows) < 0.35
    columns = {
        "id": [f"P{seed}-{i}" for i in range(rows)],
        "noise": random.normal(size=rows).round(2),
        "age": random.normal(30 + 30 * is_old, 4).round(),
        QUESTION: random.lognormal(1 + 2 * is_old, 0.6).round(1),
        "town": np.where(random.random(rows) < 0.2 + 0.6 * is_old, "=north", "south"),
        "churn": np.where(random.random(rows) < 0.1 + 0.5 * is_old, "yes", "no"),
        "joined": "2024-03-01",
    }
    return pd.DataFrame(columns)


def on_file(path):
    return "dataset=file", f"dataset.path={path}"


def test_the_report_for_a_client(command):
    table = clients(240, 0)
    table.loc[5, "age"] = 450
    table.to_csv("clients.csv", index=False)
    assert command("task=fit", *on_file("clients.csv"), "model=clustern", "dataset.outcomes=[Churn]", "out=fit")[0] == 0
    page = html.unescape(Path("fit/report.html").read_text(encoding="utf-8"))
    first, second = re.findall("<li>(.*)</li>", page)
    assert "lower age (mean" in first and f"higher “{QUESTION}” (median" in second
    assert page.index(">age<") < page.index(">town = ") < page.index(">noise<")
    assert "so that number is stable" in page and "restate" not in page
    assert re.search(">7</td>.*>age is too high<", page) and "450" not in re.sub("<img.*", "", page)

    rows, estimates = pd.read_csv("fit/rows.csv").drop(5), pd.read_csv("fit/clusters.csv")
    assert estimates["estimate"].between(estimates["low"], estimates["high"]).all()
    medians, days = estimates[estimates["quantity"] == "median"], table[QUESTION].drop(5)
    np.testing.assert_allclose(medians["estimate"], days.groupby(rows["cluster"]).median(), rtol=0.03)
    np.testing.assert_allclose(medians["overall"], days.median())
    assert "Churn" not in set(estimates["column"])
    churn = pd.read_csv("fit/outcomes.csv").query("level == 'yes'")
    np.testing.assert_allclose(churn["estimate"], (rows["Churn"] == "yes").groupby(rows["cluster"]).mean(), atol=1e-3)

    assert command("task=fit", *on_file("clients.csv"), "stream=true", "dataset.outcomes=[age]", "out=fit")[0] == 0
    assert pd.read_csv("fit/outcomes.csv")["overall"][0] == pytest.approx(table["age"].mean())
    assert "no column 'chrun'" in command("task=fit", *on_file("clients.csv"), "dataset.outcomes=[chrun]")[2]
    assert "'id' is no outcome" in command("task=fit", *on_file("clients.csv"), "dataset.outcomes=[id]")[2]
    assert command("task=fit", *on_file("clients.csv"), "out=fit")[0] == 0
    assert not Path("fit/outcomes.csv").exists()


def test_sentences_tell_apart_clusters_that_share_their_strongest_traits():
    random, group = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 30, 20])
    table = pd.DataFrame({name: random.normal(12 * (group > 0)) for name in "abc"})
    table["tenure"] = random.normal(np.array([0, 6, -6])[group], np.where(group == 0, 4, 1))
    model = ClusterN(3, random_state=0).fit(table)
    estimates = portraits.with_contrasts(model.bootstrap(table), model, table)
    _, second, third = portraits.sentences(model, estimates)
    assert "higher tenure" in second and "lower tenure" in third


def test_a_long_title_is_wrapped_and_not_cut():
    assert style.plain(QUESTION, 30).replace("\n", " ") == QUESTION


def test_clusters_that_restate_a_column_or_a_skipped_question_are_called_so():
    random, is_member = np.random.default_rng(0), np.arange(200) % 2 == 0
    table = pd.DataFrame({"plan": is_member, "calls": random.normal(8 * is_member), "other": random.normal(size=200)})
    model = ClusterN(2, random_state=0).fit(table)
    (caution,) = portraits.cautions(model, table, np.ones(200))
    assert "only restate one column: plan alone" in caution
    skipping = table.assign(other=table["other"].where(is_member))
    assert "skipped: whether other is missing" in list(portraits.cautions(model, skipping, np.ones(200)))[-1]


@pytest.fixture
def fitted(command):
    table = clients(300, 0)
    table.loc[::7, "age"] = table.loc[::11, "town"] = np.nan
    table.to_csv("clients.csv", sep=";", decimal=",", index=False)
    assert command("task=fit", *on_file("clients.csv"), "dataset.decimal=','", "layers=[2,1]", "out=fit")[0] == 0
    return table


def test_apply_tells_of_drift_and_sample_keeps_the_columns(command, fitted):
    fresh = clients(300, 1)
    fresh.loc[::7, "age"] = fresh.loc[::11, "town"] = np.nan
    for name, table in {"fresh": fresh, "months": fresh.assign(age=12 * fresh["age"])}.items():
        table.to_csv(f"{name}.csv", sep=";", decimal=",", index=False)
    assert (
        "rift"
        not in command("task=apply", *on_file("fresh.csv"), "model_file=fit/model.npz", "out=a")[1].split("Wrote")[0]
    )
    printed = command("task=apply", *on_file("months.csv"), "model_file=fit/model.npz", "out=a")[1]
    assert re.findall("Column '(.*)' has moved", printed) == ["age"] and "clusters' shares have moved" in printed

    assert command("task=sample", "model_file=fit/model.npz", "rows=50", "given={churn:yes}", "out=s")[0] == 0
    drawn = pd.read_csv("s/sample.csv")
    assert list(drawn) == list(fitted)[1:-1] and len(drawn) == 50 and drawn["age"].dtype == np.int64
    assert set(drawn["churn"]) == {"yes"} and set(drawn["town"]) == {"'=north", "south"} and drawn[QUESTION].min() > 0
    assert "rows must be" in command("task=sample", "model_file=fit/model.npz", "rows=0")[2]
    assert "limit" in command("task=sample", "model_file=fit/model.npz", "rows=100000000000")[2]


def test_impute_copies_the_file_and_fills_only_its_gaps(command, fitted):
    words = "task=impute", *on_file("clients.csv"), "model_file=fit/model.npz", "out=i"
    assert command(*words, "draws=3")[0] == 0
    copies = [pd.read_csv(f"i/imputed_{i}.csv", decimal=",").replace("'=north", "=north") for i in (1, 2, 3)]
    for copy in copies:
        assert copy.notna().all(axis=None) and copy["age"].dtype == np.int64
        pd.testing.assert_frame_equal(copy.mask(fitted.isna()), fitted)
    assert (copies[0]["age"] != copies[1]["age"]).any()
    Path("i/imputed_2024.csv").write_text("the user's own")
    assert command(*words)[0] == 0
    assert {path.name for path in Path("i").glob("imputed*")} == {"imputed.csv", "imputed_2024.csv"}
    assert "replace an input" in command(*words[:1], *on_file("i/imputed.csv"), *words[3:], "draws=2")[2]
    assert "limit of 200" in command(*words, "draws=201")[2]


def test_impute_keeps_the_types_of_a_parquet_file(command):
    count = np.arange(60)
    columns = {
        "id": count + 2**60,
        "visits": pd.array(count % 13, "Int16"),
        "price": [Decimal(int(each) * 37 % 101) / 4 for each in count],
        "wait": pd.to_timedelta(count * 7 % 23, "s"),
        "grade": pd.Categorical(np.array(["low", "mid", "high"])[count % 3], ["low", "mid", "high"], ordered=True),
        "member": pd.array(count % 4 == 0, "boolean"),
        "seen": pd.Timestamp("2024-01-01", tz="UTC"),
    }
    table = pd.DataFrame(columns)
    table.iloc[::9, 1:6] = None
    table.to_parquet("t.parquet")
    assert command("task=fit", *on_file("t.parquet"), "layers=1", "out=fit")[0] == 0
    assert command("task=impute", *on_file("t.parquet"), "model_file=fit/model.npz", "draws=1", "out=i")[0] == 0
    assert pq.read_schema("i/imputed_1.parquet") == pq.read_schema("t.parquet")
    filled = pd.read_parquet("i/imputed_1.parquet")
    assert filled.notna().all(axis=None) and filled["wait"].max() < pd.Timedelta(60, "s")
    pd.testing.assert_frame_equal(filled[count % 9 > 0], pd.read_parquet("t.parquet")[count % 9 > 0])


def test_impute_keeps_each_row_of_a_parquet_file_in_its_place_across_pieces(command, fitted, monkeypatch):
    monkeypatch.setattr("mdlbench.datasets.files.pieces.CELLS", 1)  # pieces of 64 rows
    monkeypatch.setattr("mdlbench.datasets.files.streamed._DECIDING_ROWS", 1)
    fitted.to_parquet("t.parquet", row_group_size=100)
    skipped = [1, 64, *range(129, 194)]
    words = "model_file=fit/model.npz", f"dataset.skip={skipped}".replace(" ", ""), "out=i"
    assert command("task=impute", *on_file("t.parquet"), *words)[0] == 0
    kept = fitted.drop(np.subtract(skipped, 1)).reset_index(drop=True)
    filled = pd.read_parquet("i/imputed.parquet")
    assert filled.notna().all(axis=None)
    assert filled.where(kept.notna()).equals(kept)


def test_the_studies_of_outliers_and_of_pooling_run(command, monkeypatch, base):
    Path("own").mkdir()
    rows = np.vstack([base[::3], [[0, 40], [40, 0]]])
    pd.DataFrame(rows).add_prefix("x").assign(label=[0] * 100 + [1] * 2).to_csv("own/far.csv", index=False)
    monkeypatch.setattr(outliers, "OURS", {"SoftN": lambda rows, seed: -SoftN(1).fit(rows).outlier_pvalues(rows)})
    with joblib.parallel_config("sequential"):
        assert command("experiment=outliers", "tables=own", "outliers.seeds=1", "out=out")[0] == 0
        assert (
            command("experiment=pooling", "pooling.models=[softn]", "pooling.tables=1", "pooling.rows=90", "out=out")[0]
            == 0
        )
    areas = pd.read_csv("out/outliers.csv", index_col="table").loc["far"]
    assert list(areas.index) == ["SoftN", *outliers.PEERS] and areas.min() > 0.8
    assert len(pd.read_csv("out/pooling.csv")) == 9


def test_the_measures_of_answers_on_a_table_that_the_model_suits(command):
    words = "dataset=iris", "model=softn", "repeats=1", "hydra/launcher=basic"
    measures = "[interval_coverage,conditional_error,boosting_error,false_alarms,culprit_named,drift_alarm,drift_found]"
    assert command(*words, "train_size=0.7", f"measures={measures}", "views=[questions]", "out=out")[0] == 0
    found = pd.read_csv("out/questions.csv").iloc[0]
    assert 0.75 < found["coverage"] < 1 and found["own error"] < 1.2 * found["boosting"] < 1
    assert found["flagged"] < 0.05 and found["named"] > 0.95 and (found["false drift"], found["drift found"]) == (0, 1)
