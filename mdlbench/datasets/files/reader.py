"""Read a user's table, with the caller's options checked."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mdlbench.datasets.files.formats import read_grid
from mdlbench.datasets.files.interpretation import Decisions, Request, Table, interpret
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import InputError


def read_table(
    path: str | Path,
    *,
    columns: Iterable[str] | None = None,
    label: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    header: int | None = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    missing: Iterable[str | float] | Mapping | None = None,
    weight: str | None = None,
    skip: Iterable[int] | None = None,
    group: str | None = None,
    outcomes: Iterable[str] | None = None,
) -> Table:
    """Read a table, or raise an `InputError` that names the fault and its mend.

    Parameters
    ----------
    path : str or Path
        docs/files.md lists the formats.
    columns : list of str, optional
        The columns to use, in this order.
    label : str, optional
        A column of known classes, kept apart.
    sep, decimal, encoding, sheet : str, optional
        As in docs/files.md.
    header : int, optional
        The row of names, counted from 1, or 0 if there is none.
    categorical, numeric : list of str
        Columns to read as such, whatever they hold.
    missing : list, or dict of lists by column name, optional
        Numbers, texts or value labels that stand for a missing value. An empty list says that −999 and its like are
        measurements.
    weight : str, optional
        A column that says how many times each row counts.
    skip : list of int, optional
        Rows to leave out, counted from 1.
    group : str, optional
        A column whose equal values mark rows that a split must keep together.
    outcomes : list of str, optional
        Columns that are kept apart, to be compared across clusters.

    Returns
    -------
    Table
        Its `frame` has shape (n_rows, n_columns).

    Examples
    --------
    >>> _ = Path("my.csv").write_text("age;town\\n31;Bern\\n48;Bern\\n")
    >>> read_table("my.csv").frame["age"].tolist()
    [31.0, 48.0]
    """
    asked = request(
        columns,
        label,
        sep,
        decimal,
        encoding,
        sheet,
        header,
        categorical,
        numeric,
        missing,
        weight,
        skip,
        group,
        outcomes,
    )
    with naming(path):
        table = interpret(*read_grid(Path(path).expanduser(), asked.reading), asked, Decisions())
        if table.weights is not None and not table.weights.any():
            raise InputError(f"Every weight in column {table.weights.name!r} is 0.")
    return table


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def request(
    columns: Iterable[str] | None,
    label: str | None,
    sep: str | None,
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    header: int | None,
    categorical: Iterable[str],
    numeric: Iterable[str],
    missing: Iterable[str | float] | Mapping | None,
    weight: str | None,
    skip: Iterable[int] | None,
    group: str | None,
    outcomes: Iterable[str] | None,
) -> Request:
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is {option('decimal', ',')} or {option('decimal', '.')}.")
    if header is not None and (type(header) is not int or header < 0):
        raise InputError(f"dataset.header is the number of the row of names, or 0 for none, not {header!r}.")
    if not all(row.isdecimal() for row in _names(skip)):
        raise InputError(f"dataset.skip lists row numbers, as in {option('skip', [2, 3])}, not {skip!r}.")
    roles = {"label": label, "weight": weight, "group": group, "categorical": categorical, "numeric": numeric}
    roles["outcomes"] = outcomes
    names = {role: _names(own) for role, own in roles.items()} | ({} if columns is None else {"used": _names(columns)})
    by_column = missing if isinstance(missing, Mapping) else {}
    codes = {str(name): _names(own) for name, own in by_column.items()}
    sheet, rows = None if sheet is None else str(sheet), list(map(int, _names(skip)))
    expected, texts = names.get("used", []), names["label"] + names["group"] + names["categorical"]
    reading = Reading(sep, decimal, encoding, sheet, header, rows, expected, texts, [] if codes else _names(missing))
    return Request(reading, names, codes, missing is not None and not _names(missing))


def _names(names: object) -> list[str]:
    # The command line gives a lone name as a string, and a name such as 2024 as a number.
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(map(str, names))
    return [] if names is None else [str(names)]
