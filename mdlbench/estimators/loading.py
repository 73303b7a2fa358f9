"""From a saved file back to an estimator."""

import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from mdlbench.errors import InputError
from mdlbench.estimators import saving
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.networks import HardN, SoftN

_CLASSES = {kind.__name__: kind for kind in (SoftN, HardN, AutoN)}
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError)


def _restore(header: saving.Header, arrays: saving.Arrays) -> SoftN | HardN | AutoN:
    model, estimators = saving.from_arrays(header, arrays), []
    for description in (header[role] for role in ("network", "search") if role in header):
        arguments = {key: saving.from_json(value) for key, value in description["arguments"].items()}
        estimator = _CLASSES[description["class"]](**arguments, backend=header.get("backend", "auto"))
        estimator.n_features_in_ = len(model.schema.columns)
        if header["named"]:
            estimator.feature_names_in_ = np.array([column.name for column in model.schema.columns], object)
        estimators.append(estimator)
    estimators[0]._adopt(model._replace(stack=None))
    if isinstance(auto := estimators[-1], AutoN):
        auto._adopt_search(estimators[0], model.stack, saving.under("cv_results", arrays))
    return estimators[-1]


def load(path: str | Path) -> SoftN | HardN | AutoN:
    """Read a model that `save` wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str or Path
        A file from this release or an earlier one.

    Returns
    -------
    SoftN, HardN or AutoN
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
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(str(arrays["header"]))
            saving.check_format(header, path)
            return _restore(header, arrays)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{path} is damaged, or is not an mdlbench model ({error}).") from error
