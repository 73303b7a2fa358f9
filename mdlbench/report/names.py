"""What a report calls a model. A *label* has its config's name, and a *display name* one for print.

Either is followed by the settings that set it apart. The other overridden settings are said once, in a caption.
"""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.bench.configs import flattened
from mdlbench.bench.labels import as_text
from mdlbench.engine.shapes import shape_text
from mdlbench.report.tables import UNMIXED

_MODEL_COLUMNS = ("model", "method", "reference", "best_other", "best_opponent", "best_unmixed")
_DATASET_COLUMNS = ("dataset", "posterior")
# Not in the YAML files, from which a user's variant would inherit them.
DISPLAY_NAMES = {
    "agglomerative": "Agglomerative",
    "arf": "ARF",
    "auton": "AutoN",
    "chow_liu": "Chow-Liu",
    "clustern": "ClusterN",
    "copula": "Vine copula",
    "dp": "DP (SVI)",
    "dp_classes": "DP classes",
    "dp_gibbs": "DP (Gibbs)",
    "dp_nuts": "DP (NUTS)",
    "dp_sklearn": "DP (sklearn)",
    "flow": "Flow",
    "genie": "Genie",
    "gmm": "GMM",
    "gmm_bic": "GMM (BIC)",
    "gmm_map": "GMM (conjugate)",
    "gmm_paper": "GMM (paper)",
    "gmm_stacked": "GMM (stacked)",
    "hard1": "Hard1",
    "hardn": "HardN",
    "hdbscan": "HDBSCAN",
    "independent": "Independent",
    "kde": "KDE",
    "kmeans": "k-means",
    "kmeans_silhouette": "k-means (silhouette)",
    "laplace": "Laplace",
    "latent_class": "Latent classes",
    "learned2": "Learned, 2 layers",
    "learned3": "Learned, 3 layers",
    "mfa": "MFA",
    "nuts": "NUTS",
    "pathfinder": "Pathfinder",
    "pitman_yor": "Pitman-Yor",
    "soft1": "Soft1",
    "softn": "SoftN",
    "stepmix": "StepMix",
    "student_t": "Student-t",
    "svi": "SVI (mean-field)",
    "svi_flow": "SVI (flow)",
    "svi_full": "SVI (full-rank)",
    "two_stage": "Two-stage",
}


def _alternatives(texts: Iterable[str]) -> str:
    return "/".join(dict.fromkeys(texts))


def _overridden(same: pd.DataFrame) -> list[str]:
    """A model's overridden arguments, as key=value. One that was overridden on some datasets only has each value."""
    configs = [flattened(config["model_config"]) for config in same["config"]]
    keys = sorted({key for notes in same["notes"] for key in notes.get("overridden", ())})
    return [f"{key}={_alternatives(as_text(config.get(key, 'default')) for config in configs)}" for key in keys]


def with_labels(out: Path, settings: pd.DataFrame) -> pd.DataFrame:
    """Add each setting's `notes`, its `label`, and the overridden arguments that the label leaves `unsaid`.

    Those are the ones that it shares with its model's other variants, or if there are none, with all other models.
    """
    notes = [store.read_notes(out / "store" / key / "about.json") for key in settings["setting"]]
    settings = settings.assign(notes=notes)
    overridden = {model: _overridden(same) for model, same in settings.groupby("model")}
    names = settings.groupby("model")["model_name"].first()
    labels, unsaid = {}, {}
    for model, own in overridden.items():
        others = names.drop(model)
        peers = others.index[others == names[model]] if names[model] in others.array else others.index
        extra = [text for text in own if f" {text.partition('=')[0]}=" not in model]
        shared = [text for text in extra if len(peers) and all(text in overridden[peer] for peer in peers)]
        labels[model] = " ".join([model, *(text for text in extra if text not in shared)])
        unsaid[model] = " ".join(shared)
    return settings.assign(label=settings["model"].map(labels), unsaid=settings["model"].map(unsaid))


def unsaid_settings(settings: pd.DataFrame) -> str:
    """A sentence for captions, with the overridden arguments that no label names. It is empty if there are none."""
    rows = settings[settings["unsaid"] != ""]
    rows = rows.assign(name=_for_print(rows, "model", rows["model_name"], DISPLAY_NAMES))
    parts = [f"{', '.join(same['name'].unique())} with {text}" for text, same in rows.groupby("unsaid")]
    return f"Run throughout: {'; '.join(parts)}." if parts else ""


def _for_print(rows: pd.DataFrame, group: str, labels: pd.Series, usual: dict[str, str]) -> list[str]:
    names = rows[f"{group}_name"]
    noted = rows["notes"].map(lambda notes: notes.get("display_names", {}).get(group)).groupby(names).transform("first")
    shown = noted.where(noted.notna(), names.replace(usual)).astype(str)
    shown = shown.where(names.groupby(shown).transform("nunique") == 1, names)
    return [
        own + label.removeprefix(name).replace('"', "") for own, label, name in zip(shown, labels, names, strict=True)
    ]


def with_display_names(settings: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Add the names for print: of the models that have these labels, and of the datasets."""
    return settings.assign(
        display_name=_for_print(settings, "model", labels, DISPLAY_NAMES),
        dataset_display_name=_for_print(settings, "dataset", settings["dataset"], {}),
    )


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
    return with_display_names(summary.assign(entry_label=labels), labels)


def in_display_names(table: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """Replace the labels in a table of text by display names. A label may have the mark of unmixed chains."""
    models = dict(zip(settings["label"], _for_print(settings, "model", settings["label"], DISPLAY_NAMES), strict=True))
    models |= dict(zip(settings.get("entry_label", ()), settings["display_name"], strict=False))
    models |= {f"{label} {UNMIXED}": f"{name} {UNMIXED}" for label, name in models.items()}
    datasets = dict(zip(settings["dataset"], settings["dataset_display_name"], strict=True))
    by_column = dict.fromkeys(_MODEL_COLUMNS, models) | dict.fromkeys(_DATASET_COLUMNS, datasets)
    return table.replace(by_column).rename(columns=models)
