"""Runs of the command line, in this process."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn.datasets import load_iris

from mdlbench import SoftN, load_results
from mdlbench.bench import configs
from mdlbench.bench.schedule import experiment_sweeps, narrow
from mdlbench.datasets.sample import Repeats, Sample
from mdlbench.datasets.synthetic import blobs
from mdlbench.datasets.targets import source_digest

DOCS = Path(__file__).parents[2] / "docs"
SERIAL = "hydra/launcher=basic"


def test_the_toy_run_writes_everything(command, with_progress):
    status, printed, progress = command("dataset=toy", "model=softn", "repeats=20")
    out = Path("results/runs/toy-softn")
    results, (summary,) = load_results(out), pd.read_csv(out / "summary.csv").itertuples()
    assert status == 0
    assert "20/20" in progress
    assert str(out.absolute()) in printed
    assert f"{results['test_nll'].mean():.3f} ± {stats.sem(results['test_nll']):.3f}" in printed
    assert (summary.n_train, summary.layers, summary.repeats, summary.failed) == (100, "9:3:1", 20, 0)
    assert np.all(results["floor_nll"] < results["test_nll"])
    assert summary.ari_groups > 0.9 > summary.ari > 0.5
    for name in ("summary.md", "summary.tex", "figures/network.png", "figures/network.pdf"):
        assert (out / name).stat().st_size > 100
    page = (out / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'src="(\w+)', page) == ["data", "data"]
    (out / "report.html").unlink()
    assert command("task=report", f"out={out}")[0] == 0
    assert (out / "report.html").read_text(encoding="utf-8") == page


def test_figure5_is_narrowed_and_its_errors_are_those_of_the_estimator(command):
    words = ["experiment=figure5", "dataset=iris", "train_size=0.3", "model=gmm_paper,softn", "repeats=4"]
    assert command(*words, SERIAL, "out=o")[0] == 0
    errors = load_results("o").pivot(index="repeat", columns="model", values="test_nll")
    ratios = pd.read_csv("o/figure5.csv").set_index("model")
    assert ratios.loc["softn", "ours"] == pytest.approx(errors["softn"].mean() / errors["gmm_paper"].mean())
    assert list(ratios["published"]) == [2.69, 0.922]
    repeat = Repeats(lambda random: Sample(load_iris().data, ()), 0, range(2, 3))
    (rows,), (seed,), (train, test) = repeat.samples, repeat.model_seeds, np.split(repeat.orders[0], [45])
    net = SoftN(blur=1e-3, standardize=False, init="kmeans", tol=1e-3, random_state=seed).fit(rows.rows(train))
    assert errors.loc[2, "softn"] == pytest.approx(-net.score(rows.rows(test)))


def test_more_repeats_add_to_the_store_and_changed_settings_stay_apart(command, no_figures):
    words = ["dataset=iris", "model=softn"]
    command(*words, "repeats=3", "out=grown")
    (first,) = Path("grown/store").glob("*/*.parquet")
    written = first.stat().st_mtime_ns
    command(*words, "repeats=300", "out=grown")
    command(*words, "repeats=300", "shards=2", SERIAL, "out=whole")
    assert first.stat().st_mtime_ns == written
    np.testing.assert_array_equal(load_results("grown")["test_nll"], load_results("whole")["test_nll"])
    assert all(word in pq.read_schema(first).metadata[b"mdlbench"] for word in (b'"format": 1', b'"jax"', b'"blur"'))
    command(*words, "repeats=3", "model.blur=0.1", "out=grown")
    summary = pd.read_csv("grown/summary.csv")
    assert list(zip(summary["model"], summary["repeats"], strict=True)) == [
        ("softn blur=0.001", 300),
        ("softn blur=0.1", 3),
    ]


def test_an_edited_file_never_meets_its_old_results_and_its_name_stays_text(command, base):
    path = "=<b>$a_$.csv"
    for shift in (0, 1):
        pd.DataFrame(base + shift, columns=["$\\bad{$", "<y>"]).to_csv(path, index=False)
        assert command("dataset=file", f"dataset.path={path}", "model=gmm", "repeats=2", "out=o")[0] == 0
    names = pd.read_csv("o/summary.csv")["dataset"]
    assert names.nunique() == 2
    assert names.str.startswith("'=<b>$a_$ data=").all()
    assert "<b>" not in Path("o/report.html").read_text(encoding="utf-8")


def test_a_models_own_shape_is_the_one_reported(command, no_figures):
    assert command("dataset=iris", "model=gmm", "model.n_components=2", "repeats=2", "out=o")[0] == 0
    assert set(load_results("o")["layers"]) == {"2"}


def test_a_model_that_takes_no_shape_runs_once_and_shows_none(command, no_figures):
    words = ["experiment=shapes", "model=gmm,kde", "layers=[3],[6]", "repeats=2", SERIAL, "out=o"]
    assert command(*words)[0] == 0
    summary = pd.read_csv("o/summary.csv", dtype=str, keep_default_na=False)
    assert list(zip(summary["model"], summary["layers"], strict=True)) == [("gmm", "3"), ("gmm", "6"), ("kde", "")]


def test_the_fingerprint_of_code_follows_its_helpers_and_nothing_else(tmp_path, monkeypatch):
    for name, text in {"mine": "from helper import f", "helper": "import mine", "unrelated": ""}.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    digests = [source_digest({"_target_": "mine.Model"})]
    for name in ("unrelated", "helper"):
        (tmp_path / f"{name}.py").write_text("f = 1")
        digests.append(source_digest({"_target_": "mine.Model"}))
    assert digests[0] == digests[1] != digests[2]
    program = {"_target_": "mdlbench.NumPyroDensity", "model": "mine.model"}
    before = source_digest(program)
    (tmp_path / "helper.py").write_text("f = 2")
    assert source_digest(program) != before
    assert len({source_digest({"_target_": f"mdlbench.baselines.{name}.Model"}) for name in ("kde", "gmm")}) == 2


def test_results_of_format_1_still_open():
    results = load_results(Path(__file__).parent / "format1")
    assert list(results["model"]) == ["gmm"] * 3
    assert list(results["test_nll"].round(4)) == [4.2858, 4.3522, 4.8303]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=softm", "Did you mean softn?"),
        ("dataset=Iris", "Did you mean iris?"),
        ("repeat=3", "Did you mean repeats?"),
        ("model.blurr=3", "Did you mean blur?"),
        ("task=plot", "task must be one of"),
        ("layers=[3,9]", "wider than the one below"),
        ("dataset=faithful layers=[40,1]", "more cells (40) than there are training rows (27)"),
        ("layers=[3,1", "Cannot read"),
        ("train_size=1.5", "train_size"),
        ("repeats=0", "repeats"),
        ("model.link=forward", "link must be one of"),
        ("hydra/launcher=ray", "ray"),
        ("dataset=file", "dataset.path"),
        ("model=gmm reference=gnm", "reference must be one of 'gmm'"),
        ("task=fit dataset=file dataset.complete_rows=true", "gives every row a cluster"),
        ("task=report out=nowhere", "no stored results"),
    ],
)
def test_a_mistake_gets_one_clear_message(command, words, message):
    status, printed, errors = command(*words.split())
    assert status == 1
    assert errors.count(message) == 1
    assert "Traceback" not in errors
    assert not printed


def test_help_lists_the_choices_without_importing_jax():
    code = "import sys; from mdlbench.cli import main; main(['--help']); assert 'jax' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(word in printed for word in ("examples:", "digit1", "gmm_stacked", "figure6", "apply"))


def test_keys_narrow_an_experiment():
    with configs.searching(None):
        sweeps = experiment_sweeps(configs.compose({"experiment": "figure5"}))

    def narrowed(*words):
        return [(sweep["dataset"], sweep["train_size"]) for sweep in narrow(sweeps, configs.parse_sweep(words))]

    assert narrowed("dataset=moons") == [(["moons"], ["0.005", "0.01"])]
    assert narrowed("train_size=0.3") == [(["iris", "wine"], ["0.3"])]
    assert narrowed("train_size=0.1", "dataset=iris") == [(["iris"], ["0.1"])]
    assert narrowed("dataset=crabs") == [(["crabs"], ["0.3", "0.7"])]


def test_the_documented_baseline_and_dataset_run(command, no_figures):
    page = (DOCS / "adding.md").read_text(encoding="utf-8")
    for path in (*DOCS.glob("example/*.py"), *DOCS.glob("example/*/*.yaml")):
        assert path.read_text() in page
    check, run, program, clusters = (
        line.replace("docs/example", str(DOCS / "example")).split()
        for line in re.findall(r"python -m mdlbench (--config-dir.*)", page)
    )
    status, printed, _ = command(*check)
    assert (status, printed.count("pass")) == (0, 4)
    assert command(*run, "repeats=3", SERIAL, "out=o")[0] == 0
    assert list(pd.read_csv("o/summary.csv")["model"]) == ["gmm", "one_gaussian"]
    assert command(*program[:-2], "model=t_mixture", "repeats=2", "+model.n_starts=1", SERIAL, "out=p")[0] == 0
    own = load_results("p")
    assert (own["test_nll"] < 1.7).all() and (own["occupied"] > 2).all()
    assert own["compile_seconds"].iloc[0] > 0 == own["compile_seconds"].iloc[1]
    assert command(*clusters[:-1], "model=spectral", "dataset.table=shapes/moons", "out=c")[0] == 0
    assert pd.read_csv("c/clustering.csv")["ari"].item() > 0.95


def test_the_docs_show_the_dirichlet_process_as_it_is():
    from mdlbench.baselines.dp import dirichlet_process

    assert inspect.getsource(dirichlet_process) in (DOCS / "numpyro.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore")
def test_the_documented_prior_and_simplification_run():
    names = {}
    for page in ("numpyro.md", "geometry.md"):
        exec(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[-1], names)
    assert names["chain"].get_samples()["true"][:, 0].mean() == pytest.approx(4.12, abs=0.06)  # in closed form
    assert names["big"].score(names["X"]) - names["small"].score(names["X"]) < 0.6


def test_slow_models_take_the_first_splits_until_the_limit_is_lifted(command, no_figures):
    words = [
        "dataset=faithful,iris",
        "model=two_stage,gmm",
        "model.n_groupings=1",
        "dataset.as_frame=false",
        SERIAL,
        "out=o",
    ]
    command(*words, "repeats=4", "+dataset.max_repeats=2")
    assert list(pd.read_csv("o/summary.csv")["repeats"]) == [2] * 4
    command(*words, "repeats=4", "+dataset.max_repeats=2", "max_repeats=null")
    assert list(pd.read_csv("o/summary.csv")["repeats"]) == [4] * 4
    assert pd.read_csv("o/ranks.csv")["mean_rank"].sum() == 3


def test_a_sweep_records_the_warnings_of_lone_fits_and_shares_its_draws(command, monkeypatch, no_figures):
    drawn, draw = [], Repeats.__init__
    monkeypatch.setattr(Repeats, "__init__", lambda self, *given: drawn.extend(given[2]) or draw(self, *given))
    monkeypatch.setattr("mdlbench.bench.launch.cpu_count", lambda: 2)
    words = ["dataset=blobs", "dataset.rows=300", "model=softn,hardn", "train_size=30,60", "repeats=6", "out=o"]
    assert command(*words)[0] == 0
    assert drawn == list(range(6))
    results = load_results("o").query("model == 'softn' and n_train == 30")
    repeats = Repeats(lambda random: blobs(300, int(random.integers(2**32))), 0, range(6))
    for row, rows, seed in zip(results.itertuples(), repeats.values(), repeats.model_seeds, strict=True):
        net = SoftN((9, 3, 1), blur=1e-3, standardize=False, init="kmeans", tol=1e-3, random_state=seed)
        with pytest.warns(UserWarning) as caught:
            net.fit(rows[:30])
        assert (row.message, row.test_nll) == (str(caught[0].message), pytest.approx(-net.score(rows[30:])))


def test_a_bad_setting_costs_the_rest_of_its_team_nothing(command, monkeypatch, no_figures):
    monkeypatch.setattr("mdlbench.bench.launch.cpu_count", lambda: 2)
    status, _, errors = command("dataset=moons", "model.link=kl,forward", "repeats=2", "out=o")
    assert (status, errors.count("link must be one of")) == (1, 1)
    assert list(load_results("o")["status"]) == ["ok"] * 2


def test_an_extreme_row_fails_only_the_repeats_that_train_on_it(command, base, no_figures):
    base[0] = 1e140
    pd.DataFrame(base, columns=["a", "b"]).to_csv("wild.csv", index=False)
    assert command("dataset=file", "dataset.path=wild.csv", "train_size=0.5", "repeats=8", "out=o")[0] == 0
    results = load_results("o")
    assert set(results["status"]) == {"ok", "error"}
    assert results.query("status == 'error'")["message"].str.contains("too far for float64").all()
