"""Stored results: Parquet chunks of repeats, in a folder for each setting. See docs/formats.md."""

import hashlib
import json
import logging
import platform
import re
from collections.abc import Iterable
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
TEXTS = ("status", "message", "tuned", "mass_columns")
# The columns of the results and of their summary, which no added measure may be named for.
TAKEN_NAMES = {
    *(*MEASURES, *TEXTS, "converged", "agreement", "validation_nll", "lone_fit_seconds", "seconds_with_compiling"),
    *("dataset", "dataset_name", "n_train", "model", "model_name", "layers", "seed", "setting", "repeat", "repeats"),
    *("failed", "first_failure", "test_nll_median", "adjusted_nll", "entry", "label", "display_name"),
    *("r_hat", "ess", "divergences", "elbo_levelled", "unmixed"),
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

    @property
    def splitting(self) -> Splitting:
        return Splitting(**self.split)

    @property
    def clusters_only(self) -> bool:
        """Whether all rows are clustered, and none is left to test."""
        return "train_size" in self.dataset_config

    @cached_property
    def key(self) -> str:
        return digest({name: value for name, value in asdict(self).items() if value or name != "split"})

    def folder(self, out: Path) -> Path:
        return out / "store" / self.key


def digest(plain: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def write_notes(path: Path, notes: dict[str, Any]) -> None:
    seals.write_json(path, {"format": FORMAT, **notes})


def read_notes(path: Path) -> dict[str, Any]:
    """What a command noted of a setting or a measure, if anything."""
    if not path.exists():
        return {}
    with seals.unsealed(path, "Run the command that made it again") as content:
        check_format((notes := json.loads(content))["format"], FORMAT, path)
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
    metadata = json.dumps({"format": FORMAT, "versions": library_versions(), **description})
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata({_METADATA: metadata})
    with pq.ParquetWriter(buffer := pa.BufferOutputStream(), table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"checksum": seals.BLANK})
    seals.write_sealed(path, buffer.getvalue().to_pybytes())


def read_frame(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    with seals.unsealed(path, "Delete it, and run the command that made it again") as content:
        table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        description = json.loads(table.schema.metadata[_METADATA])
        check_format(description["format"], FORMAT, path)
        if "setting" in description and not pd.Index(table["repeat"].to_numpy()).equals(pd.Index(_repeats_in(path))):
            raise ValueError("a chunk holds other repeats than its name says")
        return table.to_pandas(), description


def write_chunks(folder: Path, records: pd.DataFrame, **description: Any) -> None:
    """Store each run of consecutive repeats in a file that is named for their range."""
    for _, run in records.groupby(records["repeat"].diff().ne(1).cumsum()):
        name = f"{run['repeat'].iloc[0]:09d}-{run['repeat'].iloc[-1] + 1:09d}.parquet"
        write_frame(run, folder / name, **description)


def _chunks(folder: Path) -> list[Path]:
    chunks = sorted(folder.glob("[0-9]*.parquet"))
    for stray in (chunk for chunk in chunks if not re.fullmatch(r"[0-9]{9}-[0-9]{9}", chunk.stem)):
        raise InputError(f"{stray} is not a chunk of this store, but perhaps a copy of one. Move it out, or delete it.")
    return chunks


def _repeats_in(chunk: Path) -> range:
    return range(*map(int, chunk.stem.split("-")))


def reopen(folder: Path, retried: int = 0) -> None:
    """Make room to do again what is damaged, and what failed among the first `retried` repeats."""
    for chunk in _chunks(folder):
        try:
            records, description = read_frame(chunk)
        except seals.DamagedError:
            _log.warning("%s is damaged. It is set aside, and its repeats are done again.", chunk)
            chunk.replace(chunk.with_suffix(".damaged"))
            continue
        if not (kept := (records["status"] == "ok") | (records["repeat"] >= retried)).all():
            write_chunks(folder, records[kept], **description)
            chunk.unlink()


def missing_in_any(folders: Iterable[Path], wanted: range) -> list[range]:
    joined: list[range] = []
    for gap in sorted((gap for folder in folders for gap in missing_ranges(folder, wanted)), key=lambda gap: gap.start):
        if joined and gap.start <= joined[-1].stop:
            gap = range(joined[-1].start, max(gap.stop, joined.pop().stop))
        joined.append(gap)
    return joined


def missing_ranges(folder: Path, wanted: range) -> list[range]:
    """The parts of `wanted` that no chunk covers."""
    gaps, reached = [], wanted.start
    for stored in map(_repeats_in, _chunks(folder)):
        gaps.append(range(reached, min(stored.start, wanted.stop)))
        reached = max(reached, stored.stop)
    return [gap for gap in (*gaps, range(reached, wanted.stop)) if gap]


def read_repeats(folder: Path, added: dict[str, dict[str, Any]] | None = None) -> pd.DataFrame:
    """A setting's repeats, with these of `added_measures`."""
    frames = [read_frame(chunk)[0] for chunk in _chunks(folder)]
    repeats = pd.concat(frames).drop_duplicates("repeat").sort_values("repeat", ignore_index=True)
    for name, notes in (added or {}).items():
        if _chunks(own := measure_folder(folder.parents[1], name, notes["version"], folder.name)):
            repeats = repeats.merge(read_repeats(own).drop(columns="status"), "left", "repeat")
    return repeats


def stored_config(folder: Path) -> dict[str, Any] | None:
    return read_frame(chunks[0])[1]["setting"] if (chunks := _chunks(folder)) else None


def list_settings(out: Path) -> pd.DataFrame:
    """A row for each stored setting: its labels, its `setting` key and its resolved `config`."""
    return label_settings({own.name: config for own in sorted(out.glob("store/*")) if (config := stored_config(own))})


def stored_versions(out: Path) -> list[str]:
    """Each set of library versions that began a setting or ran a study."""
    firsts = [chunk for folder in out.glob("store/*") for chunk in _chunks(folder)[:1]]
    found = [read_frame(path)[1]["versions"] for path in (*firsts, *out.glob("studies/*.parquet"))]
    return sorted({", ".join(f"{name} {number}" for name, number in versions.items()) for versions in found})


def read_results(out: Path, settings: pd.DataFrame) -> pd.DataFrame:
    """The repeats of some rows of `list_settings`."""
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
