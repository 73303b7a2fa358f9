"""One engine: the back end, the batch and the blocks change a fit by rounding at most."""

import gc
import subprocess
import sys
import warnings
from functools import reduce

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from mdlbench import AutoN, HardN, SoftN
from mdlbench.arrays import jax_backend, numpy_backend, trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.bench.batches import Batches
from mdlbench.bench.timing import Stopwatch
from mdlbench.data.blocks import RowGroup, lay_out, pick_rows
from mdlbench.datasets.synthetic import blobs
from mdlbench.engine.iteration import collect, merge
from mdlbench.engine.links import LINKS
from mdlbench.engine.plan import plan_for, settings_for
from mdlbench.engine.preparation import prepare_data
from mdlbench.engine.sampling import start_draws
from mdlbench.engine.start import init
from mdlbench.estimators.diagnosis import findings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FAMILIES = {
    "full": (["a", "b", "c"], {}),
    "diag": (["a", "b"], {"covariance_type": "diag"}),
    "spherical": (["a", "b"], {"covariance_type": "spherical"}),
    "bernoulli": (["yes", "also", "too"], {"family": "bernoulli"}),
    "categorical": (["town", "yes"], {"family": "categorical"}),
    "poisson": (["visits", "calls"], {"family": "poisson"}),
}
MIXED = ["a", "b", "town", "c", "yes", "visits"], {"family": {"visits": "poisson"}}
# Together with the families' cases, these cover every argument that changes the plan.
OPTIONS = {
    "mixed, with gaps": (SoftN, MIXED, 0.15, {"link": "shape", "strength": (2, 1), "layers": (4, 2, 1), "n_init": 1}),
    "hard, with restarts": (HardN, FAMILIES["full"], 0, {"n_init": 3, "upper_weights": "learned", "layers": (4, 2, 1)}),
    "sparse, with dropout": (SoftN, FAMILIES["diag"], 0.1, {"dropout": 0.3, "max_parents": 2, "init": "global"}),
    "factors and tails": (SoftN, FAMILIES["full"], 0, {"covariance_type": "factor", "tails": True, "init": "kmeans"}),
    "discrete alone": (SoftN, FAMILIES["categorical"], 0, {"init": "kmeans"}),
    "natural gradient, from varied starts": (SoftN, FAMILIES["spherical"], 0, {"solver": "natural_gradient"}),
}


def people(columns, gaps=0.0, rows=150):
    random, group = np.random.default_rng(0), np.arange(rows) % 3
    frame = pd.DataFrame(
        random.normal(size=(rows, 3)) @ random.normal(size=(3, 3)) + 4 * group[:, None], columns=[*"abc"]
    )
    for shift, name in enumerate(("yes", "also", "too")):
        frame[name] = (random.random(rows) < 0.1 + 0.4 * ((group + shift) % 3)) * 1
    frame = frame.assign(town=group + random.integers(0, 2, rows), visits=random.poisson(1 + 4 * group))
    frame = frame.assign(calls=random.poisson(6 - 2 * group), town=frame["town"].astype("category"))[columns]
    return frame.mask(random.random(frame.shape) < gaps)


def assert_same(first, second, tolerance=1e-6):
    for own, other in zip(*map(jax.tree.leaves, (first, second)), strict=True):
        if isinstance(own, np.ndarray):
            np.testing.assert_allclose(own, other, rtol=tolerance, atol=tolerance, strict=True)


def on_both(kind, frame, **arguments):
    eager, compiled = (kind(random_state=1, backend=name, **arguments).fit(frame) for name in ("numpy", "jax"))
    assert_same(eager.model_, compiled.model_)
    return eager, compiled


@pytest.mark.parametrize("link", [link for link in LINKS if link != "conjugate"])
@pytest.mark.parametrize("table", [MIXED, FAMILIES["diag"], FAMILIES["spherical"]], ids=["mixed", "diag", "spherical"])
def test_both_back_ends_make_the_same_fit_for_every_family_and_link(table, link):
    """The mixed table has full covariances and the three discrete families, in one compilation."""
    assert on_both(SoftN, people(table[0]), link=link, init="kmeans", **table[1])[0].n_iter_ > 2


def test_both_back_ends_learn_the_same_priors():
    columns, arguments = MIXED
    options = {"link": "conjugate", "strength": "auto", "init": "kmeans", "max_iter": 8}
    on_both(SoftN, people(columns), **arguments | options)


@pytest.mark.parametrize("case", OPTIONS)
def test_both_back_ends_agree_on_every_option_and_answer(case):
    kind, (columns, arguments), gaps, options = OPTIONS[case]
    frame = people(columns, gaps)
    eager, compiled = on_both(kind, frame, **arguments, **options)
    for method in ("score_samples", "predict", "predict_proba"):
        np.testing.assert_allclose(getattr(eager, method)(frame), getattr(compiled, method)(frame), atol=1e-6)
    pd.testing.assert_frame_equal(eager.impute(frame), compiled.impute(frame), atol=1e-6)


def test_both_back_ends_agree_on_a_long_table_and_on_a_search():
    on_both(SoftN, blobs(40_000, 0).values, layers=(4, 1), init="kmeans", max_iter=5)
    rows = blobs(150, 0).values
    eager, compiled = on_both(AutoN, rows, max_cells=3, links="kl", warp=False)
    np.testing.assert_allclose(eager.score_samples(rows), compiled.score_samples(rows), atol=1e-6)


def troubled_tables():
    """Tables of 120 × 3 that deserve every warning, and one that needs the precise arithmetic."""
    tables = np.random.default_rng(0).normal(size=(40, 120, 3)) + 5 * (np.arange(120) % 4)[:, None]
    tables[1, :, 2] = 7
    tables[2, :, 2] = tables[2, :, :2].sum(1)
    tables[3, :30] = 40
    tables[4] = tables[4, np.arange(120) % 3]
    tables[5, :60] += 1e5
    return tables


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_a_fit_in_a_batch_equals_that_fit_alone_warnings_included(backend):
    tables, seeds = troubled_tables(), np.arange(40) + 7
    net = SoftN((5, 2, 1), init="kmeans", max_iter=25, backend=backend)
    batches = Batches(net, tables[0], 120, 40)
    training, batch = batches.fit(tables, seeds)
    warned = findings(training, batch, "kl")
    scores, lengths = batch.mixture.log_density(training.numbers), batch.model_length(120)
    for i, table in enumerate(tables):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            net.set_params(random_state=seeds[i], backend="numpy").fit(table)
        assert [repr(each.message) for each in caught] == list(map(repr, warned[i]))
        assert_same(net.model_.with_outcome(history=None), trees.take(batch, [i]).with_outcome(history=None))
        assert (scores[i].mean(), lengths[i] - scores[i].sum()) == pytest.approx((net.score(table), net.mdl(table)))
    said = " ".join(str(warning) for own in warned for warning in own)
    assert all(word in said for word in ("converge", "Constant", "empty", "dependent", "collapsed"))
    for some in (np.s_[33:35], np.s_[8:9]):
        training, few = batches.fit(tables[some], seeds[some])
        np.testing.assert_array_equal(few.mixture.log_density(training.numbers)[0], scores[some][0])


@pytest.mark.parametrize(("columns", "arguments"), [*FAMILIES.values(), MIXED], ids=[*FAMILIES, "mixed"])
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32 - 1), pieces=st.integers(2, 20), gaps=st.sampled_from([0, 0.2]), dropout=st.booleans())
def test_merging_any_split_of_the_rows_equals_one_collect(columns, arguments, seed, pieces, gaps, dropout):
    random, net = np.random.default_rng(seed), SoftN(dropout=dropout / 2, n_init=1, **arguments)
    spec = net.to_spec()
    data, _ = prepare_data(people(columns, gaps, 60), random.random(60), net.table_options(), spec)
    plan, chosen = plan_for([spec], data.schema), settings_for([spec], data, np.array([seed]))
    chosen = chosen._replace(draws=start_draws(plan, chosen.seed, 60)[0])
    blocks = lay_out(data, plan.dtype, numpy_backend)
    state = numpy_backend.run(init, (plan,), blocks, chosen)

    def collected(rows, most):
        """As one block, with room for `most` gaps in a row."""
        block = blocks[0]._replace(
            rows=pick_scaled(data, rows, plan.family.coupled, most),
            weights=data.weights[:, rows],
            positions=rows[None],
        )
        return numpy_backend.run(collect, (plan,), block, state)

    def gaps_in(rows):
        missing = np.isnan(data.numbers[0, rows])
        return missing[:, : plan.family.coupled].sum(1).max() if missing.any() else None

    owners = random.integers(pieces, size=60)
    parts = [collected(rows, gaps_in(rows)) for rows in (np.flatnonzero(owners == piece) for piece in set(owners))]
    assert_same(reduce(merge, parts), collected(np.arange(60), plan.family.coupled), 1e-9)


def pick_scaled(data, rows, coupled, most):
    picked = pick_rows(data.numbers, RowGroup(most, rows), coupled, len(rows))
    return picked._replace(values=data.scaling.apply(picked.values))


def test_threads_change_no_digit():
    rows, fits = blobs(70_000, 0).values, []
    for threads in (1, 3):
        with threadpool_limits(threads):
            fits.append(SoftN(max_iter=3, random_state=0).fit(rows).score_samples(rows))
    np.testing.assert_array_equal(*fits)


def test_new_row_counts_and_settings_do_not_compile_again_though_a_new_shape_does():
    rows, net = blobs(120, 0).values, SoftN(2, init="kmeans", backend="jax")
    jax_backend.program.cache_clear()
    net.fit(rows).score(rows)
    with Stopwatch() as same:
        net.set_params(blur=0.3, strength=2, tol=1e-6, max_iter=77).fit(rows[:37]).score(rows[:5])
    with Stopwatch() as other:
        net.set_params(layers=3).fit(rows)
    assert same.compile_seconds == 0 < other.compile_seconds
    assert not jax.config.jax_enable_x64


def test_jax_keeps_at_most_32_programs():
    def alive():
        gc.collect()
        return len(jax.devices()[0].client.live_executables())

    jax_backend.program.cache_clear()
    before = alive()
    for size in range(1, 50):
        np.testing.assert_array_equal(jax_backend.run(lambda x: x + 1, (), np.zeros(size)), np.ones(size))
    assert alive() - before == 32


def test_auto_compiles_only_large_or_many_fits():
    assert choose_backend("auto", 1000, 10**4, 20, 30) is choose_backend("numpy", 10**6, 10**9) is numpy_backend
    assert (
        choose_backend("auto", 1, 10**6, 16, 64) is choose_backend("auto", 1, 10**8, few_passes=True) is numpy_backend
    )
    for work in ((10**4, 50), (1, 10**6), (1, 10**5, 64, 30)):
        assert choose_backend("auto", *work) is jax_backend


def test_an_ordinary_table_and_the_toy_run_never_load_jax(tmp_path):
    code = """import sys, numpy, mdlbench, mdlbench.cli
X = numpy.random.default_rng(0).normal(size=(300, 6))
for kind in (mdlbench.SoftN, mdlbench.AutoN):
    model = kind().fit(X)
    model.predict(X), model.score(X), model.sample(), model.mdl(X)
sys.exit(mdlbench.cli.main(["dataset=toy", "model=softn", "repeats=3"]) or "jax" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True).returncode == 0


@pytest.mark.parametrize(("rows", "arguments"), [(17_000, {"max_iter": 3, "n_init": 1}), (60, {"n_init": 3})])
def test_sampled_starts_probes_and_restarts_are_each_fits_own_in_a_batch(rows, arguments):
    tables, net = np.stack([blobs(rows, seed).values for seed in range(3)]), SoftN(**arguments)
    _, batch = Batches(net, tables[0], rows, 3).fit(tables, np.arange(3))
    for seed, table in enumerate(tables):
        alone = net.set_params(random_state=seed).fit(table).model_
        assert_same(alone.with_outcome(history=None), trees.take(batch, [seed]).with_outcome(history=None))
