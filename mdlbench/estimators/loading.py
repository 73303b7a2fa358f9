"""From a saved file back to an estimator."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from mdlbench.errors import InputError, check_format, describe_error
from mdlbench.estimators import saving
from mdlbench.estimators.auto import AutoN
from mdlbench.estimators.clustering.estimator import ClusterN
from mdlbench.estimators.networks import HardN, SoftN
from mdlbench.estimators.validity import check_model
from mdlbench.limits import check_unpacked_size

_CLASSES = {kind.__name__: kind for kind in (SoftN, HardN, AutoN, ClusterN)}


def _restore(header: saving.Header, arrays: saving.Arrays) -> SoftN | HardN | AutoN | ClusterN:
    if lacking := set(header.get("arrays", ())) - arrays.keys():
        raise ValueError(f"it lacks {min(lacking)}")
    for name in filter(re.compile(r"layer|stack|centre|scale|footing").match, arrays):
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not finite")
    check_model(model := saving.from_arrays(header, arrays))
    estimators = []
    for description in (header[role] for role in ("network", "search") if role in header):
        arguments = {key: saving.from_json(value) for key, value in description["arguments"].items()}
        estimator = _CLASSES[description["class"]](**arguments, backend=header.get("backend", "auto"))
        estimator.n_features_in_ = len(model.schema.shown)
        if header["named"]:
            estimator.feature_names_in_ = np.array([column.name for column in model.schema.shown], object)
        estimators.append(estimator)
    estimators[0]._adopt(model._replace(stack=()))
    if isinstance(auto := estimators[-1], AutoN):
        auto._adopt_search(estimators[0], model.stack, saving.under("cv_results", arrays))
    if isinstance(clusterer := estimators[-1], ClusterN):
        clusterer._restore(estimators[0], arrays)
    estimators[-1].read_options_ = dict(header.get("read_options", {}))
    estimators[-1]._durations_in_seconds = bool(header.get("durations_in_seconds"))
    return estimators[-1]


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
            check_format(header["format"], saving.FORMAT, path)
            return _restore(header, dict(archive))
        except InputError:
            raise
        except Exception as error:
            cause = describe_error(error).removeprefix("ValueError: ").partition("\n")[0]
            mend = "Restore it from a copy, or fit again"
            raise InputError(f"{path} is damaged, or is not an mdlbench model ({cause}). {mend}.") from error
