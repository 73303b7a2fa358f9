"""From a composed config to the setting that it stores results under, and the notes that a report needs."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf, open_dict

from mdlbench.bench import store
from mdlbench.bench.configs import KEYS_FOR_RUNS, check_option, compose, flattened, resolved
from mdlbench.bench.measuring import ALWAYS_MEASURED, KEYS_FOR_REPORTS, Measure
from mdlbench.bench.store import Setting
from mdlbench.bench.tuning import tuned_values
from mdlbench.datasets.sample import ALL_ROWS, training_rows
from mdlbench.datasets.source import DEFAULTS_FOR_RUNS, Source, open_source
from mdlbench.datasets.splits import TEST, TRAIN, Splitting
from mdlbench.datasets.targets import source_digest
from mdlbench.engine.shapes import check_layers, check_rows
from mdlbench.errors import InputError
from mdlbench.seals import DamagedError

# So that results stored without these keys are found.
_UNSAID_IF_NULL = ("missing", "weight", "skip", "numeric", "group", "test_path", "validation_path")


def added_measures(composed: DictConfig, out: Path, notes: dict[Path, dict]) -> dict[str, tuple[str, dict[str, Any]]]:
    """The version and the config of each. Its notes are added to `notes`."""
    found, names = {}, composed.measures if OmegaConf.is_list(composed.measures) else [composed.measures]
    for name in (str(name) for name in names if name not in (*ALWAYS_MEASURED, None)):
        if (path := out / "measures" / name / "about.json") not in notes:
            check_option("measure", name)
            if name in store.TAKEN_NAMES or name.removesuffix("_se") in store.TAKEN_NAMES:
                raise InputError(f"The results have a column {name} already. Give measure/{name}.yaml another name.")
            plain: Any = OmegaConf.to_container(compose({"+measure": name}, "config").measure)
            decisive = {key: value for key, value in plain.items() if key not in KEYS_FOR_REPORTS}
            code = [source_digest({"_target_": plain.get(key)}) for key in ("_target_", "batched")]
            notes[path] = {"version": store.digest({"config": decisive, "code": code}), "config": plain}
        with open_dict(composed):
            composed.measure = notes[path]["config"]
        Measure(name, config := resolved(composed)["measure"])  # which refuses a faulty one before any fit
        found[name] = notes[path]["version"], config
    return found


def _shape(config: dict[str, Any]) -> tuple[int, ...]:
    """The run's `layers`, unless a built-in model was given a shape of its own. Empty if the model takes none."""
    model, asked = config["model"], check_layers(config["layers"])
    own = model.get("layers", model.get("n_components", model.get("n_clusters")))
    if config["uses_layers"]:
        return asked
    if own in (None, "auto") or not model.get("_target_", "").startswith("mdlbench."):
        return ()
    return check_layers(own if isinstance(own, list) else [own])


def _classes(source: Source) -> int:
    if (labels := source.example.labels) is None or labels.max() < 0:
        raise InputError("Clusters are judged by known classes, and there are none. Name them with dataset.label.")
    return int(labels.max()) + 1


def _dataset(config: dict[str, Any]) -> dict[str, Any]:
    dataset = {key: value for key, value in config["dataset"].items() if key not in DEFAULTS_FOR_RUNS}
    unsaid = _UNSAID_IF_NULL if dataset.get("_target_") == "mdlbench.datasets.own.read_file" else ()
    return {key: value for key, value in dataset.items() if value is not None or key not in unsaid}


def _unresolved(node: DictConfig) -> dict[str, Any]:
    return flattened(OmegaConf.to_container(node))  # type: ignore[arg-type]


def _fit_key(setting: Setting) -> str:
    """The same for shapes that a flat model cannot tell apart."""
    return replace(setting, layers=setting.layers[:1]).key


def _settle_tuning(model: DictConfig, overridden: list[str]) -> None:
    """A value on the command line is not tuned, and a tuned argument has no other."""
    for name in tuned_values(OmegaConf.to_container(model, resolve=True)):  # type: ignore[arg-type]
        owner, (parent, _, leaf) = model.tune if name in overridden else model, name.rpartition(".")
        node, key = (owner, name) if name in owner else (OmegaConf.select(owner, parent), leaf)
        if isinstance(node, DictConfig):
            with open_dict(node):
                node.pop(key, None)


class Settings:
    """Opens each dataset once."""

    def __init__(self, out: Path) -> None:
        self.out, self.sources = out, dict[str, Source]()
        self._files: dict[str, dict[str, Any]] = {}
        self._planned: dict[str, Setting] = {}

    @cached_property
    def _stored(self) -> dict[str, Setting]:
        found = {}
        for folder in sorted(self.out.glob("store/*")):
            with suppress(DamagedError):
                if config := store.stored_config(folder):
                    found[_fit_key(Setting(**config))] = Setting(**config)
        return found

    def _overridden(self, composed: DictConfig) -> list[str]:
        """The dotted names of the model's arguments that are not as in its file."""
        if not (name := composed.hydra.runtime.choices.get("model")):
            return []
        if name not in self._files:
            self._files[name] = _unresolved(compose({"model": name}, "config").model)
        own, usual = _unresolved(composed.model), self._files[name]
        return sorted(key for key in {*own, *usual} - {*KEYS_FOR_RUNS} if own.get(key, ...) != usual.get(key, ...))

    def of(self, composed: DictConfig) -> tuple[Setting, Source, dict[str, Any]]:
        overridden, shape_given = self._overridden(composed), not OmegaConf.is_interpolation(composed, "layers")
        by_shape = {key for key, value in _unresolved(composed.model).items() if str(value).startswith("${layers")}
        _settle_tuning(composed.model, overridden)
        dataset = _dataset(config := resolved(composed))
        if (key := json.dumps(dataset, sort_keys=True)) not in self.sources:
            self.sources[key] = open_source(dataset)
        roles = (source := self.sources[key]).example.roles
        (splitting := Splitting(config["folds"], config["stratify"])).check(roles)
        pool, most = len(roles.rows_of(TRAIN)), splitting.most_training_rows(roles)
        size = None if splitting.folds and OmegaConf.is_interpolation(composed, "train_size") else config["train_size"]
        if size == ALL_ROWS and not most:
            composed.layers = [_classes(source), 1]
            config, dataset, pool = resolved(composed), dataset | {"train_size": ALL_ROWS}, roles.size
        layers, n_train = _shape(config), training_rows(size, pool, most)
        model = {key: value for key, value in config["model"].items() if key not in KEYS_FOR_RUNS}
        if config["uses_layers"]:
            check_rows(n_train, layers[0])
        setting = Setting(
            dataset=config["dataset_name"],
            dataset_config=dataset,
            data=source.fingerprint,
            n_train=n_train,
            model=config["model_name"],
            model_config=model,
            code=source_digest(model),
            layers=list(layers),
            seed=config["seed"],
            split={name: value for name, value in asdict(splitting).items() if value},
        )
        flat = "${layers" not in OmegaConf.to_yaml(composed.model).replace("${layers[0]}", "")
        if flat and layers and not setting.folder(self.out).exists():
            setting = self._stored.get(_fit_key(setting)) or self._planned.get(_fit_key(setting), setting)
        self._planned.setdefault(_fit_key(setting), setting)
        splits = "fixed" if len(roles.rows_of(TEST)) else "fresh" if source.generated and not most else "overlapping"
        notes = {
            "display_names": {group: config[group].get("display_name") for group in ("dataset", "model")},
            "overridden": [key for key in overridden if key not in by_shape],
            "shape": layers[: 1 if flat else None],
            "shape_given": shape_given and config["uses_layers"],
            "splits": splits,
            "test_to_train": (pool - (most or n_train)) / n_train,
        }
        return setting, source, notes
