"""From a saved file back to an estimator."""

import json
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from mdlbench import migrations
from mdlbench.errors import InputError, check_format, describe_error
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.clusters import ClusterN
from mdlbench.estimators.networks import HardN, SoftN
from mdlbench.limits import check_unpacked_size
from mdlbench.model import reference, saving
from mdlbench.model.model import Model
from mdlbench.model.validity import check_model

_CLASSES = {kind.__name__: kind for kind in (SoftN, HardN, AutoN, ClusterN)}


def _check_arrays(header: saving.Header, arrays: saving.Arrays) -> None:
    if lacking := set(header["arrays"]) - arrays.keys():
        raise ValueError(f"it lacks {min(lacking)}")
    for name in filter(re.compile(r"layer|stack|centre|scale|footing").match, arrays):
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not finite")


def _estimator(header: saving.Header, role: str, model: Model) -> Any:
    arguments = {name: saving.from_json(value) for name, value in header[role]["arguments"].items()}
    estimator = _CLASSES[header[role]["class"]](**arguments, backend=header["backend"])
    return estimator.set_model(model, header["named"])


def _restore(header: saving.Header, arrays: saving.Arrays) -> SoftN | HardN | AutoN | ClusterN:
    """A file holds a network, and for AutoN and ClusterN also the search that found it."""
    header = migrations.upgrade_model(header, arrays)
    _check_arrays(header, arrays)
    model = saving.from_arrays(header, arrays)
    check_model(model)
    estimator = network = _estimator(header, "network", model._replace(stack=()))
    if "search" in header:
        estimator = _estimator(header, "search", model)
        estimator.restore_search(network, arrays)
    if stored := reference.from_arrays(header, arrays, model.schema):
        reference.check_reference(stored, model.schema)
    estimator.set_reference(stored)
    if column_numbers := header.get("column_numbers"):
        estimator.column_numbers_ = list(column_numbers)
    estimator.read_options_ = dict(header["read_options"])
    estimator.durations_in_seconds_ = bool(header["durations_in_seconds"])
    return estimator


def load(path: str | Path) -> SoftN | HardN | AutoN | ClusterN:
    """Read a model that `save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or Path
        A file from this release or an earlier one.

    Returns
    -------
    SoftN, HardN, AutoN or ClusterN
        The fitted estimator.

    Examples
    --------
    >>> from mdlbench import SoftN, load
    >>> SoftN(1).fit([[0.0], [1.0], [5.0]]).save("model.npz")
    >>> load("model.npz").means_
    array([[2.]])
    """
    with open(path, "rb") as file:
        try:
            check_unpacked_size(path)
            if damaged := ZipFile(file).testzip():
                raise ValueError(f"{damaged} fails its checksum")
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(str(archive["header"]))
            check_format(header["format"], migrations.MODEL_FORMAT, path)
            return _restore(header, dict(archive))
        except InputError:
            raise
        except Exception as error:
            cause = describe_error(error).removeprefix("ValueError: ").partition("\n")[0]
            mend = "Restore it from a copy, or fit again"
            raise InputError(f"{path} is damaged, or is not an mdlbench model ({cause}). {mend}.") from error
