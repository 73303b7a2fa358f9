"""How the files beside this one were written. Run it with commit 1db1841 installed, never with a later one."""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
NUMBERS = ["age", "height", "weight"]
# As (class, arguments, table).
MODELS = {
    "soft": ("SoftN", {"layers": (4, 2, 1)}, "named"),
    "hard_diag": ("HardN", {"covariance_type": "diag", "link": "symmetric", "n_init": 3}, "array"),
    "spherical_float32": ("SoftN", {"layers": 2, "covariance_type": "spherical", "dtype": "float32"}, "array"),
    "shape": ("SoftN", {"link": "shape", "strength": (4, 2), "init": "global"}, "array"),
    "mixed": ("SoftN", {"layers": (2, 1), "family": {"visits": "poisson"}}, "mixed"),
    "auto": ("AutoN", {"max_cells": 6}, "named"),
    "auto_mdl": ("AutoN", {"criterion": "mdl", "max_cells": 3}, "array"),
    "auto_discrete": ("AutoN", {"family": "auto", "max_cells": 3}, "discrete"),
}


def table(kind):
    frame = pd.read_csv(HERE / "people.csv")
    whole = frame.dropna()
    tables = {"named": whole[NUMBERS], "array": whole[NUMBERS].to_numpy(), "discrete": whole[["smoker", "town"]]}
    return tables.get(kind, frame)


def answers(model, X):
    """All that a fitted model says, as plain arrays."""
    gappy = pd.DataFrame(X).mask(np.eye(*X.shape, dtype=bool))
    gappy = gappy if isinstance(X, pd.DataFrame) else gappy.to_numpy()
    found = {name: getattr(model, name)(X) for name in ("score_samples", "predict", "predict_proba", "bic", "mdl")}
    found["marginal"] = model.score_samples(gappy)
    found |= {f"imputed {name}": column.tolist() for name, column in pd.DataFrame(model.impute(gappy)).items()}
    found["top"] = model.predict_proba(X, layer=len(model.layers_))
    names = "weights_ means_ covariances_ cost_history_ n_iter_ converged_ empty_cells_ collapsed_cells_ n_features_in_"
    found |= {name: getattr(model, name) for name in names.split()}
    for depth, (weights, cells, links) in enumerate(model.layers_):
        parts = {"weights": weights, "means": cells.means, "covariances": cells.covariances, "links": links}
        found |= {f"layer {depth} {name}": part for name, part in {**parts, **cells.probabilities}.items()}
    found |= {f"cv {name}": column for name, column in getattr(model, "cv_results_", {}).items()}
    found["best"] = repr(getattr(model, "best_params_", None))
    found["families"] = repr(model.families_)
    found["names"] = repr(list(getattr(model, "feature_names_in_", [])))
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


def pickle_baselines():
    """Each with its scores and clusters of the array."""
    from mdlbench.baselines import dp, dp_nuts, gmm_bic

    X = table("array")
    models = [
        dp.DP(3, n_starts=1, n_steps=300, n_draws=4, random_state=0),
        dp_nuts.NutsDP(3, "diag", n_chains=1, n_warmup=30, n_draws=4, random_state=0),
        gmm_bic.BicGMM(3, random_state=0),
    ]
    stored = [(model.fit(X), model.score_samples(X), model.predict(X)) for model in models]
    (HERE / "baselines.pickle").write_bytes(pickle.dumps(stored))


def main():
    import mdlbench
    from mdlbench.cli import main as command

    random, group = np.random.default_rng(0), np.arange(90) % 3
    people = pd.DataFrame(
        {
            "smoker": np.where(random.random(90) < 0.1 + 0.4 * group, "yes", "no"),
            "age": random.normal(30 + 15 * group, 4).round(2),
            "town": np.array(["north", "east", "south", "west"])[group + random.integers(0, 2, 90)],
            "visits": random.poisson(1 + 3 * group),
            "height": random.normal(170, 8, 90).round(2),
            "weight": random.normal(60 + 10 * (group == 1), 3).round(2),
        }
    )
    people.mask(random.random(people.shape) < 0.04).to_csv(HERE / "people.csv", index=False)
    for name, (kind, arguments, rows) in MODELS.items():
        model = getattr(mdlbench, kind)(random_state=0, **arguments).fit(table(rows))
        np.savez_compressed(HERE / f"{name}.answers.npz", **answers(model, table(rows)))
        model.save(HERE / f"{name}.npz")
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model))
    others = {"unfitted": mdlbench.HardN((5, 1), blur=0.1), "layers": mdlbench.load(HERE / "mixed.npz").layers_}
    (HERE / "others.pickle").write_bytes(pickle.dumps(others))
    pickle_baselines()
    sweep = ["dataset=iris,blobs", "model=softn,gmm", "repeats=4", "hydra/launcher=basic"]
    command([*sweep, f"out={HERE / 'results'}"])
    mdlbench.load_results(HERE / "results").to_csv(HERE / "results.csv", index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(main())
