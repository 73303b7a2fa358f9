"""How the files beside this one were written. Run it with commit 818f5a2 installed, never with a later one."""

import pickle
import runpy
import shutil
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
common_answers = runpy.run_path(HERE.parent / "make_fixtures.py")["answers"]
NUMBERS = ["spend", "age", "height", "weight"]
# As (class, arguments, table).
MODELS = {
    "clusters": ("ClusterN", {"noise": True}, "mixed"),
    "clusters_given": ("ClusterN", {"n_clusters": 2}, "array"),
    "stack": ("AutoN", {"max_cells": 3}, "named"),
    "stack_of_factors": ("AutoN", {"max_cells": 2, "effort": 0.1}, "wide"),
    "factors": ("SoftN", {"covariance_type": "factor", "n_factors": 2, "tails": True, "warp": True}, "named"),
    "declared": (
        "HardN",
        {
            "covariance_type": "tied",
            "family": {"grade": "ordinal"},
            "bounds": {"age": (0, None)},
            "zero_inflated": ["debt"],
        },
        "mixed",
    ),
}
CHECKPOINTED = {"layers": (3, 1), "n_init": 1, "tol": 1e-9, "random_state": 0}


def table(kind):
    frame = pd.read_csv(HERE / "customers.csv")
    numbers = frame[NUMBERS].dropna()
    if kind == "wide":
        random = np.random.default_rng(1)
        return random.normal(size=(80, 2)) @ random.normal(size=(2, 16)) + random.normal(0, 0.3, (80, 16))
    return {"named": numbers, "array": numbers.to_numpy(), "mixed": frame}[kind]


def long_table():
    """More rows than the sample of a stream holds, so that a fit makes passes."""
    random = np.random.default_rng(0)
    return random.normal(size=(270_000, 2)) + 2.5 * random.integers(3, size=(270_000, 1))


def answers(model, X):
    """All that a fitted model says, as plain arrays."""
    found = common_answers(model, X)
    names = "dof_ loadings_ n_starts_ n_recurrences_ labels_ n_clusters_ stability_ outlier_scores_ noise_level_"
    found |= {name: getattr(model, name, None) for name in names.split()}
    found |= {f"selection {name}": column for name, column in getattr(model, "selection_", {}).items()}
    found |= {f"warp {name}": warp for name, warp in model.warps_.items()}
    if hasattr(model, "outlier_scores"):
        found["outlier_scores"] = model.outlier_scores(X)
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


def baseline_answers(model, X):
    found = {"score_samples": model.score_samples(X)}
    if hasattr(model, "predict"):
        found["predict"] = model.predict(X)
    found |= {f"posterior {name}": draws for name, draws in getattr(model, "posterior_", {}).items()}
    return found | getattr(model, "diagnostics_", {})


def write_customers():
    random, group = np.random.default_rng(0), np.arange(180) % 3
    customers = pd.DataFrame(
        {
            "spend": random.lognormal(2 + group, 0.5).round(3),
            "age": (30 + 15 * group + 3 * random.standard_t(4, 180)).round(2),
            "town": np.array(["north", "east", "south", "west"])[group + random.integers(0, 2, 180)],
            "grade": np.clip(1 + group + random.integers(0, 3, 180), 1, 5),
            "height": random.normal(170, 8, 180).round(2),
            "weight": random.normal(60 + 10 * (group == 1), 3).round(2),
            "debt": (random.random(180) < 0.6) * random.normal(500, 80, 180).round(1),
        }
    )
    customers.mask(random.random(customers.shape) < 0.02).to_csv(HERE / "customers.csv", index=False)


def pickle_baselines():
    from released_program import two_groups

    from mdlbench import NumPyroDensity
    from mdlbench.baselines import (
        agglomerative,
        chow_liu,
        dp,
        dp_classes,
        dp_nuts,
        gmm,
        gmm_stacked,
        kde,
        latent_class,
        mfa,
        student_t,
        two_stage,
    )

    brief = {"n_starts": 1, "n_steps": 200, "n_draws": 4, "random_state": 0}
    chain = {"n_chains": 1, "n_warmup": 30, "n_draws": 4, "random_state": 0}
    models = {
        "svi": (NumPyroDensity(two_groups, **brief), "named"),
        "nuts": (NumPyroDensity("released_program.two_groups", inference="nuts", **chain), "array"),
        "dp": (dp.DP(3, **brief), "named"),
        "dp_nuts": (dp_nuts.NutsDP(3, "diag", **chain), "array"),
        "dp_classes": (dp_classes.DPClasses(n_sticks=3, **brief), "mixed"),
        "mfa": (mfa.FactorAnalysers(**brief), "array"),
        "agglomerative": (agglomerative.Agglomerative(random_state=0), "named"),
        "chow_liu": (chow_liu.ChowLiu(), "mixed"),
        "gmm": (gmm.GMM(3, random_state=0), "named"),
        "gmm_stacked": (gmm_stacked.StackedGMM(random_state=0), "array"),
        "kde": (kde.KDE(random_state=0), "named"),
        "latent_class": (latent_class.LatentClasses(random_state=0), "mixed"),
        "student_t": (student_t.StudentMixture(random_state=0), "array"),
        "two_stage": (two_stage.TwoStage(random_state=0), "named"),
    }
    stored = {}
    for name, (model, rows) in models.items():
        pickled = pickle.dumps(model.fit(table(rows)))  # before any answer is kept on it
        stored[name] = pickled, rows, baseline_answers(model, table(rows))
    (HERE / "baselines.pickle").write_bytes(pickle.dumps(stored))


def write_streams():
    from mdlbench import SoftN

    rows = long_table()
    SoftN(max_iter=1, **CHECKPOINTED).fit_batches(lambda: [rows], checkpoint=HERE / "checkpoint.npz")
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(HERE / "checkpoint.npz", scratch)
        resumed = SoftN(max_iter=3, **CHECKPOINTED).fit_batches(lambda: [rows], checkpoint=copy)
    np.save(HERE / "checkpoint.costs.npy", resumed.cost_history_)
    unfinished = SoftN(3, random_state=0).partial_fit(rows[:100]).partial_fit(rows[100:150])
    (HERE / "unfinished.pickle").write_bytes(pickle.dumps((unfinished, unfinished.score_samples(rows[:20]))))


def write_results():
    from mdlbench import cli, load_results

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        sweep = ["dataset=iris", "repeats=4", "measures=[nmi,outlier_auc]", "out=results"]
        cli.main([*sweep, "model=softn"])
        cli.main([*sweep, "model=gmm", "+model.tune.reg_covar=[0.001,0.1]"])
        for name in ("store", "measures"):
            shutil.copytree(f"results/{name}", HERE / "results" / name)
        shutil.copy("results/report.json", HERE / "results")
        shutil.copy("results/table_nmi.csv", HERE)
    load_results(HERE / "results").to_csv(HERE / "results.csv", index=False)


def main():
    import mdlbench

    write_customers()
    for name, (kind, arguments, rows) in MODELS.items():
        model = getattr(mdlbench, kind)(random_state=0, **arguments).fit(table(rows))
        np.savez_compressed(HERE / f"{name}.answers.npz", **answers(model, table(rows)))
        model.save(HERE / f"{name}.npz")
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model))
    pickle_baselines()
    write_streams()
    write_results()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
