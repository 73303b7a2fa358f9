from functools import partial
from importlib.resources import files

import numpy as np
import pytest
from hydra.utils import instantiate
from omegaconf import OmegaConf

from mdlbench.bench.configs import KEYS_FOR_RUNS

# Every baseline but the flow, which is slow to compile, with the settings that make it quick enough to test.
QUICK_SETTINGS = {
    "gmm": {},
    "gmm_paper": {},
    "two_stage": {},
    "kde": {"bandwidths": [0.1, 0.2, 0.4, 0.8]},
    "agglomerative": {"n_folds": 2},
    "gmm_bic": {"max_components": 3, "n_init": 1, "n_folds": 2},
    "gmm_stacked": {"component_counts": [1, 3], "reg_covars": [1e-3, 1e-1], "n_folds": 2},
    "dp_sklearn": {"prior_variances": [0.03, 0.3], "prior_rows": [2], "n_folds": 2},
    "student_t": {"component_counts": [1, 3], "dofs": [4, 30], "shrinkages": [0.1], "pooled_rows": [4], "n_folds": 2},
    "independent": {},
    "chow_liu": {"n_folds": 2},
    "latent_class": {"max_classes": 4, "n_init": 2},
    "pitman_yor": {"n_sticks": 6, "n_starts": 1, "n_steps": 500, "n_draws": 10},
    "mfa": {"n_sticks": 5, "n_starts": 1, "n_steps": 500, "n_draws": 10},
    "dp_classes": {"n_sticks": 5, "n_starts": 4, "n_steps": 500, "n_draws": 10},
    "dp": {"n_starts": 2, "n_steps": 500, "n_draws": 10},
    "dp_nuts": {"n_chains": 2, "n_warmup": 60, "n_draws": 20, "max_tree_depth": 5},
    "dp_gibbs": {"n_chains": 2, "n_warmup": 40, "n_draws": 10, "thinning": 1},
    "copula": {},
    "arf": {"n_trees": 15},
}


def build_baseline(name, seed=0, layers=(3, 1), covariance_type="full", **settings):
    model = OmegaConf.create((files("mdlbench.conf") / "model" / f"{name}.yaml").read_text())
    if "needs" in model:
        pytest.importorskip(model.needs)
    for key in KEYS_FOR_RUNS:
        model.pop(key, None)
    config = OmegaConf.create({"layers": layers, "dataset": {"covariance_type": covariance_type}, "model": model})
    return instantiate(config.model, random_state=seed, **(QUICK_SETTINGS.get(name, {}) | settings))


@pytest.fixture
def build():
    """Builds a baseline from its YAML file."""
    return build_baseline


# The three left out run through dp's adapter, and test_stick_breaking.py and test_discrete.py check their densities.
@pytest.fixture(params=[name for name in QUICK_SETTINGS if name not in ("pitman_yor", "mfa", "dp_classes")])
def make_model(request):
    """Each baseline in turn."""
    return partial(build_baseline, request.param)


@pytest.fixture
def clusters():
    """60 rows of three clusters with unit variance, and their labels.

    The shape is that of the contract's sample, so the compiled models are reused.
    """
    labels = np.arange(60) % 3
    centres = np.array([[100.0, -20.0], [112.0, -20.0], [100.0, -8.0]])
    return centres[labels] + np.random.default_rng(0).standard_normal((60, 2)), labels
