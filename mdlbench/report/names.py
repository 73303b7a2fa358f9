"""What tables call a model: its stored label with every overridden argument, and the same with a name for print."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.bench.configs import flattened
from mdlbench.bench.labels import as_text
from mdlbench.engine.shapes import shape_text

# Not in the YAML files, from which a user's variant would inherit them.
_DISPLAY_NAMES = {
    "agglomerative": "Agglomerative",
    "auton": "AutoN",
    "chow_liu": "Chow-Liu",
    "clustern": "ClusterN",
    "dp": "DP (SVI)",
    "dp_classes": "DP classes",
    "dp_nuts": "DP (NUTS)",
    "dp_sklearn": "DP (sklearn)",
    "flow": "Flow",
    "gmm": "GMM",
    "gmm_bic": "GMM (BIC)",
    "gmm_map": "GMM (conjugate)",
    "gmm_paper": "GMM (paper)",
    "gmm_stacked": "GMM (stacked)",
    "hard1": "Hard1",
    "hardn": "HardN",
    "independent": "Independent",
    "kde": "KDE",
    "latent_class": "Latent classes",
    "learned2": "Learned, 2 layers",
    "learned3": "Learned, 3 layers",
    "mfa": "MFA",
    "pitman_yor": "Pitman-Yor",
    "soft1": "Soft1",
    "softn": "SoftN",
    "student_t": "Student-t",
    "two_stage": "Two-stage",
}


def _alternatives(texts: Iterable[str]) -> str:
    return "/".join(dict.fromkeys(texts))


def _label(same: pd.DataFrame) -> str:
    """An argument that was overridden on one dataset only shows each of its values."""
    model, configs = same["model"].iloc[0], [flattened(config["model_config"]) for config in same["config"]]
    keys = sorted({key for notes in same["notes"] for key in notes.get("overridden", ())})
    values = {key: _alternatives(as_text(config.get(key, "default")) for config in configs) for key in keys}
    return " ".join([model, *(f"{key}={own}" for key, own in values.items() if f" {key.split('.')[0]}=" not in model)])


def with_labels(out: Path, settings: pd.DataFrame) -> pd.DataFrame:
    """Adds each setting's `notes` and `label`."""
    settings = settings.assign(
        notes=[store.read_notes(out / "store" / key / "about.json") for key in settings["setting"]]
    )
    return settings.assign(
        label=settings["model"].map({name: _label(same) for name, same in settings.groupby("model")})
    )


def _for_print(rows: pd.DataFrame, group: str, labels: pd.Series, usual: dict[str, str]) -> list[str]:
    names = rows[f"{group}_name"]
    noted = rows["notes"].map(lambda notes: notes.get("display_names", {}).get(group)).groupby(names).transform("first")
    shown = noted.where(noted.notna(), names.replace(usual)).astype(str)
    shown = shown.where(names.groupby(shown).transform("nunique") == 1, names)
    return [own + label.removeprefix(name) for own, label, name in zip(shown, labels, names, strict=True)]


def with_names(summary: pd.DataFrame) -> pd.DataFrame:
    """Adds `entry_label`, which has the shape where that varies or was given, and the names for print."""
    pairs = zip(summary["notes"], summary["layers"], strict=True)
    shapes = pd.Series([shape_text(notes["shape"]) if notes else layers for notes, layers in pairs], summary.index)
    given = summary["notes"].map(lambda notes: notes.get("shape_given", False)) | (summary["entry"] != summary["model"])
    shapes, given = (
        shapes.groupby(summary["entry"]).transform(_alternatives),
        given.groupby(summary["entry"]).transform("any"),
    )
    labels = (summary["label"] + " " + shapes.where(given, "")).str.strip()
    return summary.assign(
        entry_label=labels,
        display_name=_for_print(summary, "model", labels, _DISPLAY_NAMES),
        dataset_display_name=_for_print(summary, "dataset", summary["dataset"], {}),
    )
