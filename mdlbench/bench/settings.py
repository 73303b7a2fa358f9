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

# Options of dataset=file that a setting leaves out when they are null, so that results stored without them are found.
_OMITTED_IF_NULL = ("missing", "weight", "skip", "numeric", "group", "test_path", "validation_path")


def _measure_notes(name: str) -> dict[str, Any]:
    """Return a measure's unresolved config, and a version that changes with its arguments and its code."""
    check_option("measure", name)
    if name in store.TAKEN_NAMES or name.removesuffix("_se") in store.TAKEN_NAMES:
        raise InputError(f"The results have a column {name} already. Give measure/{name}.yaml another name.")
    config: Any = OmegaConf.to_container(compose({"+measure": name}, "config").measure)
    arguments = {key: value for key, value in config.items() if key not in KEYS_FOR_REPORTS}
    code = [source_digest({"_target_": config.get(key)}) for key in ("_target_", "batched")]
    return {"version": store.digest({"config": arguments, "code": code}), "config": config}


def added_measures(composed: DictConfig, out: Path, notes: dict[Path, dict]) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the version and the resolved config of each measure in `measures=[…]`. Add its notes to `notes`."""
    names = composed.measures if OmegaConf.is_list(composed.measures) else [composed.measures]
    added = [str(name) for name in names if name not in (*ALWAYS_MEASURED, None)]
    measures = {}
    for name in added:
        path = out / "measures" / name / "about.json"
        if path not in notes:
            notes[path] = _measure_notes(name)
        with open_dict(composed):  # so that the measure's interpolations can refer to the run's keys
            composed.measure = notes[path]["config"]
        config = resolved(composed)["measure"]
        Measure(name, config)  # only to refuse a faulty measure before any fit
        measures[name] = notes[path]["version"], config
    return measures


def _shape(config: dict[str, Any]) -> tuple[int, ...]:
    """Return the run's `layers`, or the shape that a built-in model was given instead. Empty if it takes none."""
    model = config["model"]
    run_layers = check_layers(config["layers"])
    if config["uses_layers"]:
        return run_layers
    size = model.get("layers", model.get("n_components", model.get("n_clusters")))
    if size in (None, "auto") or not model.get("_target_", "").startswith("mdlbench."):
        return ()
    return check_layers(size if isinstance(size, list) else [size])


def _class_count(source: Source) -> int:
    labels = source.example.labels
    if labels is None or labels.max() < 0:
        raise InputError("Clusters are judged by known classes, and there are none. Name them with dataset.label.")
    return int(labels.max()) + 1


def _dataset_config(config: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of the dataset's config that decide its rows."""
    dataset = {key: value for key, value in config["dataset"].items() if key not in DEFAULTS_FOR_RUNS}
    omitted = _OMITTED_IF_NULL if dataset.get("_target_") == "mdlbench.datasets.own.read_file" else ()
    return {key: value for key, value in dataset.items() if value is not None or key not in omitted}


def _unresolved(node: DictConfig) -> dict[str, Any]:
    """Return the values by their dotted names, with interpolations left as text."""
    return flattened(OmegaConf.to_container(node))  # type: ignore[arg-type]


def _is_flat(model: DictConfig) -> bool:
    """Whether the model's config reads at most the first of `layers`."""
    return "${layers" not in OmegaConf.to_yaml(model).replace("${layers[0]}", "")


def _flat_key(setting: Setting) -> str:
    """Return a key that ignores the upper layers, as a flat model does."""
    return replace(setting, layers=setting.layers[:1]).key


def _remove_key(config: DictConfig, name: str) -> None:
    """Remove a dotted name, which may be one key or a path of nested keys."""
    if name in config:
        node, key = config, name
    else:
        parent, _, key = name.rpartition(".")
        node = OmegaConf.select(config, parent)
    if isinstance(node, DictConfig):
        with open_dict(node):
            node.pop(key, None)


def _settle_tuning(model: DictConfig, overridden: list[str]) -> None:
    """Leave each argument either tuned or fixed. One that the command line sets is fixed."""
    for name in tuned_values(OmegaConf.to_container(model, resolve=True)):  # type: ignore[arg-type]
        _remove_key(model.tune if name in overridden else model, name)


class Overrides:
    """Tells which arguments of a config's model, or method, are not as in its file."""

    def __init__(self, group: str) -> None:
        self.group = group
        self._files: dict[str, dict[str, Any]] = {}  # unresolved, by name

    def of(self, composed: DictConfig) -> list[str]:
        """Return their dotted names."""
        name = composed.hydra.runtime.choices.get(self.group)
        if not name:
            return []
        if name not in self._files:
            self._files[name] = _unresolved(compose({self.group: name}, "config")[self.group])
        given = _unresolved(composed[self.group])
        in_file = self._files[name]
        keys = {*given, *in_file} - {*KEYS_FOR_RUNS}
        return sorted(key for key in keys if key not in given or key not in in_file or given[key] != in_file[key])


class Settings:
    """Makes the settings of one command, and opens each dataset only once."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.sources: dict[str, Source] = {}
        self._overrides = Overrides("model")
        self._planned: dict[str, Setting] = {}  # by flat key

    @cached_property
    def _stored(self) -> dict[str, Setting]:
        """The settings that have results already, by flat key."""
        settings = {}
        for folder in sorted(self.out.glob("store/*")):
            with suppress(DamagedError):
                if config := store.stored_config(folder):
                    setting = Setting(**config)
                    settings[_flat_key(setting)] = setting
        return settings

    def _source(self, dataset: dict[str, Any]) -> Source:
        key = json.dumps(dataset, sort_keys=True)
        if key not in self.sources:
            self.sources[key] = open_source(dataset)
        return self.sources[key]

    def _earlier_twin(self, setting: Setting) -> Setting:
        """Return a stored or planned setting that differs only in its upper layers, or else this one."""
        key = _flat_key(setting)
        return self._stored.get(key) or self._planned.get(key, setting)

    def of(self, composed: DictConfig) -> tuple[Setting, Source, dict[str, Any]]:
        """Return a config's setting, its opened dataset and its notes. This may change the config."""
        overridden = self._overrides.of(composed)
        shape_given = not OmegaConf.is_interpolation(composed, "layers")
        from_layers = {key for key, value in _unresolved(composed.model).items() if str(value).startswith("${layers")}
        _settle_tuning(composed.model, overridden)
        config = resolved(composed)
        dataset = _dataset_config(config)
        source = self._source(dataset)
        roles = source.example.roles
        splitting = Splitting(config["folds"], config["stratify"])
        splitting.check(roles)

        pool_size = len(roles.rows_of(TRAIN))
        most_training = splitting.most_training_rows(roles)  # None unless folds or a fixed split set test rows aside
        train_size = config["train_size"]
        if splitting.folds and OmegaConf.is_interpolation(composed, "train_size"):
            train_size = None  # folds replace the dataset's default size
        if train_size == ALL_ROWS and not most_training:  # all rows are clustered, with a cell for each class
            composed.layers = [_class_count(source), 1]
            config = resolved(composed)
            dataset = dataset | {"train_size": ALL_ROWS}
            pool_size = roles.size
        layers = _shape(config)
        n_train = training_rows(train_size, pool_size, most_training)
        if config["uses_layers"]:
            check_rows(n_train, layers[0])

        model = {key: value for key, value in config["model"].items() if key not in KEYS_FOR_RUNS}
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
        is_flat = _is_flat(composed.model)
        if is_flat and layers and not setting.folder(self.out).exists():
            setting = self._earlier_twin(setting)  # whose fits would be the same
        self._planned.setdefault(_flat_key(setting), setting)

        if len(roles.rows_of(TEST)):
            splits = "fixed"
        elif source.generated and not most_training:
            splits = "fresh"
        else:
            splits = "overlapping"
        notes = {
            "display_names": {group: config[group].get("display_name") for group in ("dataset", "model")},
            "overridden": [key for key in overridden if key not in from_layers],
            "shape": layers[:1] if is_flat else layers,
            "shape_given": shape_given and config["uses_layers"],
            "splits": splits,
            "test_to_train": (pool_size - (most_training or n_train)) / n_train,
        }
        return setting, source, notes
