"""Stored results, in a folder for each setting. See docs/formats.md.

A *chunk* is a Parquet file of consecutive repeats, named for their range. *Notes* are a JSON file of what a report
needs to know, but which decides no result.
"""

import hashlib
import json
import logging
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mdlbench import __version__, seals
from mdlbench.bench.labels import label_settings
from mdlbench.datasets.splits import Splitting
from mdlbench.errors import InputError, check_format

FORMAT = 1
MEASURES = (
    "train_nll",
    "test_nll",
    "fit_seconds",
    "compile_seconds",
    "occupied",
    "ari",
    "ari_groups",
    "floor_nll",
    "mdl",
    "bic",
)
TEXTS = ("status", "message", "tuned", "mass_columns", "curve", "scalars")
# The columns of the results and of their summary, which no added measure may be named for.
TAKEN_NAMES = {
    *(*MEASURES, *TEXTS, "converged", "agreement", "validation_nll", "lone_fit_seconds", "seconds_with_compiling"),
    *("dataset", "dataset_name", "n_train", "model", "model_name", "layers", "seed", "setting", "repeat", "repeats"),
    *("failed", "first_failure", "test_nll_median", "adjusted_nll", "entry", "label", "display_name"),
    *("r_hat", "ess", "divergences", "elbo_levelled", "score_error", "unmixed"),
}
_LIBRARIES = ("jax", "jaxlib", "numpy", "scipy", "scikit-learn", "numpyro", "pandas")
_METADATA = b"mdlbench"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setting:
    """Everything that decides a repeat's result. If any of it changes, so does the folder."""

    dataset: str
    dataset_config: dict[str, Any]
    data: str  # a fingerprint of the rows
    n_train: int
    model: str
    model_config: dict[str, Any]
    code: str | None  # a fingerprint of the model's code
    layers: list[int]
    seed: int
    release: str = __version__
    split: dict[str, Any] = field(default_factory=dict)  # the arguments of `Splitting` that are not its defaults
    task: str = "bench"  # or "inference", whose dataset is a posterior and whose model is a method

    @property
    def splitting(self) -> Splitting:
        return Splitting(**self.split)

    @property
    def clusters_only(self) -> bool:
        """Whether all rows are clustered, and none is left to test."""
        return "train_size" in self.dataset_config

    @property
    def described(self) -> dict[str, Any]:
        """Its fields as they are stored. Those added since format 1 began are left out at their defaults."""
        defaults = {"split": {}, "task": "bench"}
        return {name: value for name, value in asdict(self).items() if name not in defaults or value != defaults[name]}

    @cached_property
    def key(self) -> str:
        """The name of its folder."""
        return digest(self.described)

    def folder(self, out: Path) -> Path:
        return out / "store" / self.key


def digest(plain: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def write_notes(path: Path, notes: dict[str, Any]) -> None:
    seals.write_json(path, {"format": FORMAT, **notes})


def read_notes(path: Path) -> dict[str, Any]:
    """Return the notes of a setting or a measure, which are empty if there is no such file."""
    if not path.exists():
        return {}
    with seals.unsealed(path, "Run the command that made it again") as content:
        notes = json.loads(content)
        check_format(notes["format"], FORMAT, path)
        return notes


def added_measures(out: Path) -> dict[str, dict[str, Any]]:
    """The notes of each measure that a command has added, as it was last run."""
    return {path.parent.name: read_notes(path) for path in sorted(out.glob("measures/*/about.json"))}


def measure_folder(out: Path, name: str, version: str, setting: str) -> Path:
    return out / "measures" / name / version / setting


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def write_frame(frame: pd.DataFrame, path: Path, **description: Any) -> None:
    """Write a Parquet file with a checksum, whose metadata hold the `description` and the libraries' versions."""
    metadata = json.dumps({"format": FORMAT, "versions": library_versions(), **description})
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata({_METADATA: metadata})
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": seals.BLANK})
    seals.write_sealed(path, buffer.getvalue().to_pybytes())


def read_frame(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the frame and the description that `write_frame` stored."""
    with seals.unsealed(path, "Delete it, and run the command that made it again") as content:
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        description = json.loads(table.schema.metadata[_METADATA])
        check_format(description["format"], FORMAT, path)
        is_chunk = "setting" in description
        if is_chunk and not pd.Index(table["repeat"].to_numpy()).equals(pd.Index(_repeats_in(path))):
            raise ValueError("a chunk holds other repeats than its name says")
        return table.to_pandas(), description


def write_chunks(folder: Path, records: pd.DataFrame, **description: Any) -> None:
    """Store each run of consecutive repeats in a file that is named for their range."""
    starts_a_run = records["repeat"].diff() != 1
    for _, run in records.groupby(starts_a_run.cumsum()):
        name = f"{run['repeat'].iloc[0]:09d}-{run['repeat'].iloc[-1] + 1:09d}.parquet"
        write_frame(run, folder / name, **description)


def _chunks(folder: Path) -> list[Path]:
    chunks = sorted(folder.glob("[0-9]*.parquet"))
    for path in chunks:
        if not re.fullmatch(r"[0-9]{9}-[0-9]{9}", path.stem):
            raise InputError(
                f"{path} is not a chunk of this store, but perhaps a copy of one. Move it out, or delete it."
            )
    return chunks


def _repeats_in(chunk: Path) -> range:
    start, stop = chunk.stem.split("-")
    return range(int(start), int(stop))


def reopen(folder: Path, retried: int = 0) -> None:
    """Remove damaged chunks, and the failures among the first `retried` repeats, so that they are done again."""
    for chunk in _chunks(folder):
        try:
            records, description = read_frame(chunk)
        except seals.DamagedError:
            _log.warning("%s is damaged. It is set aside, and its repeats are done again.", chunk)
            chunk.replace(chunk.with_suffix(".damaged"))
            continue
        kept = (records["status"] == "ok") | (records["repeat"] >= retried)
        if not kept.all():
            write_chunks(folder, records[kept], **description)
            chunk.unlink()


def missing_in_any(folders: Iterable[Path], wanted: range) -> list[range]:
    """Return the parts of `wanted` that any of the folders lacks, as sorted ranges that do not touch."""
    parts = [part for folder in folders for part in missing_ranges(folder, wanted)]
    merged: list[range] = []
    for part in sorted(parts, key=lambda part: part.start):
        if merged and part.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, part.stop))
        else:
            merged.append(part)
    return merged


def missing_ranges(folder: Path, wanted: range) -> list[range]:
    """Return the parts of `wanted` that no chunk covers."""
    parts = []
    reached = wanted.start
    for stored in map(_repeats_in, _chunks(folder)):
        parts.append(range(reached, min(stored.start, wanted.stop)))
        reached = max(reached, stored.stop)
    parts.append(range(reached, wanted.stop))
    return [part for part in parts if part]


def read_repeats(folder: Path, added: dict[str, dict[str, Any]] | None = None) -> pd.DataFrame:
    """Return a row for each of a setting's repeats, with the `added` measures, given as by `added_measures`."""
    frames = [read_frame(chunk)[0] for chunk in _chunks(folder)]
    repeats = pd.concat(frames).drop_duplicates("repeat").sort_values("repeat", ignore_index=True)
    for name, notes in (added or {}).items():
        added_folder = measure_folder(folder.parents[1], name, notes["version"], folder.name)
        if _chunks(added_folder):
            measured = read_repeats(added_folder).drop(columns="status")
            repeats = repeats.merge(measured, how="left", on="repeat")
    return repeats


def stored_config(folder: Path) -> dict[str, Any] | None:
    """Return the fields of the `Setting` whose results the folder holds, or None if it holds none."""
    chunks = _chunks(folder)
    if not chunks:
        return None
    _, description = read_frame(chunks[0])
    return description["setting"]


def stored_task(out: Path) -> str | None:
    """Return the task whose results the folder holds, if any."""
    for folder in out.glob("store/*"):
        with suppress(seals.DamagedError):
            if config := stored_config(folder):
                return Setting(**config).task
    return None


def list_settings(out: Path) -> pd.DataFrame:
    """Return a row for each stored setting: its labels, its `setting` key and its resolved `config`."""
    configs = {folder.name: stored_config(folder) for folder in sorted(out.glob("store/*"))}
    return label_settings({key: config for key, config in configs.items() if config})


def stored_versions(out: Path) -> list[str]:
    """Each set of library versions that began a setting or ran a study."""
    firsts = [chunk for folder in out.glob("store/*") for chunk in _chunks(folder)[:1]]
    found = [read_frame(path)[1]["versions"] for path in (*firsts, *out.glob("studies/*.parquet"))]
    return sorted({", ".join(f"{name} {number}" for name, number in versions.items()) for versions in found})


def read_results(out: Path, settings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each repeat of the `settings`, which are some rows of `list_settings`."""
    labels = settings.drop(columns="config", errors="ignore").set_index("setting")
    text: Iterable[str] = labels.select_dtypes(exclude="number").columns
    labels = labels.astype(dict.fromkeys(text, "category"))
    added = added_measures(out)
    repeats = pd.concat(
        {key: read_repeats(out / "store" / key, added) for key in labels.index}, names=["setting", None]
    )
    return labels.join(repeats.droplevel(1)).reset_index()


def load_results(out: str | Path) -> pd.DataFrame:
    """Read all results that a run has stored.

    Parameters
    ----------
    out : str or Path
        A run's folder.

    Returns
    -------
    DataFrame of shape (n_repeats, n_columns)
        A row for each repeat of each setting. docs/formats.md lists the columns.

    Examples
    --------
    >>> from mdlbench import cli, load_results
    >>> _ = cli.main(["dataset=iris", "repeats=3", "out=iris"])  # doctest: +ELLIPSIS
    <BLANKLINE>
    ...
    >>> load_results("iris")["repeat"].tolist()
    [0, 1, 2]
    """
    settings = list_settings(Path(out))
    if settings.empty:
        raise InputError(f"There are no stored results in {out}.")
    results = read_results(Path(out), settings)
    return results.astype(dict.fromkeys(results.select_dtypes("category").columns, str))
