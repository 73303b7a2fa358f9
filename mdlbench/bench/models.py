"""From a model's config to fresh, seeded models."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mdlbench.adapters.warped import Warped
from mdlbench.bench.configs import KEYS_FOR_RUNS
from mdlbench.bench.interruptions import is_interruption
from mdlbench.data.columns import asked_families
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.targets import accepts, arguments_of, build, lacking_arguments
from mdlbench.errors import InputError, check_choice, describe_error
from mdlbench.estimators.clusters import ClusterN
from mdlbench.families import GAUSSIAN

Estimator: TypeAlias = Any  # it has `fit` and `score_samples`, or `fit_predict`; whatever else it has is looked for


def _check_methods(model: Estimator, name: str, scored: bool, mend: str) -> None:
    needed = ("fit", "score_samples") if scored else () if hasattr(model, "fit_predict") else ("fit", "predict")
    if lacking := [method for method in needed if not hasattr(model, method)]:
        hint = " It can join experiment=clustering." if hasattr(model, "fit_predict") else mend
        raise InputError(f"{name} has no {' and no '.join(lacking)} method, which a model needs here.{hint}")


def _families(own: str | Mapping | None, sample: Sample) -> dict:
    """The model's `own` for the columns that it names, and the sample's for the others."""
    theirs = sample.families or dict.fromkeys(sample.names, GAUSSIAN)
    asked = asked_families(sample.names, own or "auto")
    kinds = [theirs[name] if kind == "auto" else kind for name, kind in zip(sample.names, asked, strict=True)]
    keys = sample.names if sample.families else range(len(kinds))  # an array has no names
    return dict(zip(keys, kinds, strict=True))


def model_maker(
    config: Mapping[str, Any], sample: Sample | None = None, scored: bool = True
) -> Callable[[int], Estimator]:
    """A function from a seed to a new model, which is given the families of the sample's columns.

    Unless its density is `scored`, a model need only cluster. The key `warp` wraps a model that has no such argument.
    """
    config = {key: value for key, value in config.items() if key not in KEYS_FOR_RUNS}
    is_wrapped = config.pop("warp") if "warp" in config and "warp" not in arguments_of(config) else False
    check_choice("model.warp", is_wrapped, (True, False))
    bound = build(config)
    name, arguments = config["_target_"].rpartition(".")[2], dict(bound.keywords)
    if sample is not None and sample.families is not None and not accepts(bound, "family"):
        raise InputError(
            f"{name} models Gaussian columns only, and {sample.discrete} are not. Scores under different "
            "families cannot be compared: add dataset.family=gaussian to run every model on the number columns. "
            "For all columns, use a network, independent, chow_liu, latent_class or dp_classes, or give your model "
            "a `family` argument."
        )
    if sample is not None and (sample.families is not None or isinstance(arguments.get("family"), Mapping)):
        arguments["family"] = _families(arguments.get("family"), sample)
    elif scored and bound.func is ClusterN:  # its "auto" would give some columns a mass, where others have a density
        arguments.setdefault("family", GAUSSIAN)
    seeded = accepts(bound, "random_state") and arguments.get("random_state") is None

    is_function = not isinstance(bound.func, type)
    mend = (
        " A model's _target_ is a class with fit(X) and score_samples(X), or a function that returns such an object. "
        f"For a NumPyro model function, write `_target_: mdlbench.NumPyroDensity` and `model: {config['_target_']}`."
    ) * is_function
    if lacking := lacking_arguments(bound, *arguments, "random_state"):
        raise InputError(f"{name} needs {', '.join(lacking)}, which its YAML file does not give.{mend}")

    def make(seed: int) -> Estimator:
        return bound.func(*bound.args, **deepcopy(arguments) | ({"random_state": seed} if seeded else {}))

    try:
        model = make(0)
    except Exception as error:
        if not is_function or isinstance(error, InputError) or is_interruption(error):
            raise
        raise InputError(f"{name} failed with {describe_error(error)}.{mend}") from error
    _check_methods(model, name, scored, mend)
    gaps = sample is not None and np.any(pd.isna(sample.values))
    if gaps and hasattr(model, "__sklearn_tags__") and not model.__sklearn_tags__().input_tags.allow_nan:
        raise InputError(
            f"{name} cannot use missing values. Add dataset.complete_rows=true to run every model on the "
            "rows that have none."
        )
    fit = model.fit if scored or not hasattr(model, "fit_predict") else model.fit_predict
    if sample is not None and sample.weights is not None and not accepts(fit, "sample_weight"):
        raise InputError(f"{name} cannot use row weights. Leave out the model, or dataset.weight.")
    if not is_wrapped:
        return make
    columns = None
    if sample is not None:
        kinds = _families(arguments.get("family"), sample).values()
        columns = [place for place, kind in enumerate(kinds) if kind == GAUSSIAN]
    return lambda seed: Warped(make(seed), columns, seed)
