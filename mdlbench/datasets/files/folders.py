"""Which files of a folder are its table, and the columns that the names of their subfolders stand for."""

import logging
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileSelector, LocalFileSystem

from mdlbench.datasets.files.cells import matches
from mdlbench.datasets.files.formats import PACKINGS
from mdlbench.datasets.files.typed import PARQUET
from mdlbench.errors import InputError

_TABLES = (".csv", ".tsv", *PARQUET)
# These keep the files of deleted and replaced rows, and only their log says which files count.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_log = logging.getLogger(__name__)


def _check_no_log(folders: set[Path]) -> None:
    for kind, pattern in _LOGS.items():
        for folder in (folder for folder in sorted(folders) if any(folder.glob(pattern))):
            raise InputError(
                f"{folder} is a table of {kind}, whose files may still hold deleted rows. "
                "Export its present rows to Parquet with its own library, and read those."
            )


def _is_table(file: Path) -> bool:
    inner = Path(file.stem) if file.suffix.lower() in PACKINGS else file
    return inner.suffix.lower() in _TABLES


def files_in(path: Path) -> list[Path]:
    """By name, in subfolders too, and through links. Names that begin with a dot or an underscore are notes."""
    if not path.is_dir():
        return [path]
    entries = LocalFileSystem().get_file_info(FileSelector(str(root := path.absolute()), recursive=True))
    inside = sorted(Path(entry.path).relative_to(root) for entry in entries)
    seen = [path / own for own in inside if all(part[0] not in "._" for part in own.parts)]
    folders = {own for own in seen if own.is_dir()}
    _check_no_log({path, *path.resolve().parents, *folders})
    # A link to a file that is gone stays on the list, so that reading it is an error.
    if not (files := [own for own in seen if own not in folders and _is_table(own)]):
        raise InputError(f"The folder holds no file that ends in {', '.join(_TABLES)}.")
    if others := [own.name for own in seen if own not in folders and not _is_table(own)]:
        _log.info("Skipped the files that are not CSV or Parquet: %.200s", ", ".join(others))
    return files


def _keys(file: Path) -> dict[str, str]:
    pairs = (part.partition("=") for part in file.parts[:-1])
    return {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}


def partitions(folder: Path, files: list[Path]) -> dict[str, pa.Array]:
    """For each key of subfolders such as `year=2024`, every file's value."""
    each = [_keys(file.relative_to(folder)) for file in files]
    columns = {}
    for key in dict.fromkeys(key for own in each for key in own):
        values = [None if own.get(key) == _NO_VALUE else own.get(key) for own in each]
        text = pa.array(values, pa.string())
        is_code = matches(text, r"^0\d+$").any()  # whose leading zeros matter in every file
        columns[key] = text.dictionary_encode() if is_code else text
    return columns
