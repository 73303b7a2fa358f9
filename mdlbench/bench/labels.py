"""Names for stored settings that tell any two apart, and say no more than that takes."""

import json
from typing import Any

import pandas as pd

from mdlbench.bench.configs import built_in, flattened
from mdlbench.engine.shapes import shape_text

_COLUMNS = [
    "dataset",
    "n_train",
    "model",
    "layers",
    "model_name",
    "dataset_name",
    "seed",
    "setting",
    "config",
]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _differing(details: list[dict[str, Any]]) -> set[str]:
    keys = {key for detail in details for key in detail}
    return {key for key in keys if len({as_text(detail.get(key)) for detail in details}) > 1}


def _label(name: str, detail: dict[str, Any], keys: set[str]) -> str:
    return " ".join([name, *(f"{key}={as_text(detail[key])}" for key in sorted(keys) if detail.get(key) is not None)])


def _dataset_labels(configs: list[dict[str, Any]]) -> list[str]:
    """For settings of one dataset. The fingerprint is shown only if the config does not explain it."""
    details = [{**config["dataset_config"], **config.get("split", {}), "seed": config["seed"]} for config in configs]
    keys = _differing(details)
    plain = [_label(config["dataset"], detail, keys) for config, detail in zip(configs, details, strict=True)]
    versions = pd.Series([config["data"] for config in configs]).groupby(plain).transform("nunique")
    return [
        f"{label} data={config['data'][:6]}" if count > 1 else label
        for label, config, count in zip(plain, configs, versions, strict=True)
    ]


def _differing_within(details: pd.Series, groups: list[pd.Series]) -> set[str]:
    return set().union(*(_differing(list(group)) for _, group in details.groupby(groups)))


def _model_labels(same_model: pd.DataFrame) -> list[str]:
    """An argument is shown if it differs within a dataset and shape, which set some arguments themselves.

    The code's version is shown only if it differs where the arguments do not.
    """
    arguments = same_model["config"].map(lambda config: flattened(config["model_config"]))
    versions = same_model["config"].map(lambda config: {"code": config["code"], "release": config["release"]})
    task = [same_model["dataset"], same_model["layers"]]
    keys = _differing_within(arguments, task)
    keys |= _differing_within(versions, [*task, arguments.map(lambda own: as_text(sorted(own.items())))])
    name = same_model["model_name"].iloc[0]
    group = "method" if same_model["config"].iloc[0].get("task") == "inference" else "model"
    # With several such arguments, as in an ablation, those at the model's built-in value are left unsaid.
    usual = flattened(built_in(group, name)) if len(keys) > 1 else {}
    details = [own | version for own, version in zip(arguments, versions, strict=True)]
    return [
        _label(name, detail, {key for key in keys if key not in usual or detail.get(key) != usual[key]})
        for detail in details
    ]


def label_settings(configs: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """A sorted row for each stored config, by its key."""
    rows = [
        (
            "",
            config["n_train"],
            "",
            shape_text(config["layers"]),
            config["model"],
            config["dataset"],
            config["seed"],
            key,
            config,
        )
        for key, config in configs.items()
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    for _, same in table.groupby("dataset_name"):
        table.loc[same.index, "dataset"] = _dataset_labels(list(same["config"]))
    for _, same in table.groupby("model_name"):
        table.loc[same.index, "model"] = _model_labels(same)
    table["widths"] = [tuple(config["layers"]) for config in table["config"]]
    return table.sort_values(["dataset", "n_train", "model", "widths"], ignore_index=True).drop(columns="widths")
