"""Whether a model's samples could be real rows, and whether they copy its training rows."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors

from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows
from mdlbench.datasets.targets import accepts

_MOST_ROWS = 2000
_FOLDS = 5


def _tables(model: Estimator, train: Rows, test: Rows, random_state: int) -> list[pd.DataFrame] | None:
    """Complete training rows, complete held-out rows, and as many samples. Categories become indicator columns."""
    known, held = (pd.DataFrame(rows).dropna() for rows in (train, test))
    held = held.head(_MOST_ROWS)
    if not hasattr(model, "sample") or min(len(known), len(held)) < _FOLDS:
        return None
    drawn = model.sample(len(held), **({"random_state": random_state} if accepts(model.sample, "random_state") else {}))
    drawn = pd.DataFrame(drawn[0] if isinstance(drawn, tuple) else drawn).set_axis(known.columns, axis=1)
    categories = known.select_dtypes("category").dtypes.to_dict()
    return [pd.get_dummies(table.astype(categories)) for table in (known, held, drawn)]


def impossible_share(model: Estimator, train: Rows, test: Rows, random_state: int) -> float | None:
    if (tables := _tables(model, train, test, random_state)) is None:
        return None
    known, _, drawn = (table.to_numpy(float) for table in tables)
    faults = (lambda values: values < 0, lambda values: values > 0, lambda values: values % 1 != 0)
    return float(np.any([fault(drawn) & ~fault(known).any(0) for fault in faults], axis=(0, 2)).mean())


def detection_auc(model: Estimator, train: Rows, test: Rows, random_state: int) -> float | None:
    if (tables := _tables(model, train, test, random_state)) is None:
        return None
    _, held, drawn = (table.to_numpy(float) for table in tables)
    seed = random_state % 2**32
    is_drawn = np.repeat([False, True], len(held))
    folds = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
    judge = HistGradientBoostingClassifier(random_state=seed)
    return float(cross_val_score(judge, np.vstack([held, drawn]), is_drawn, scoring="roc_auc", cv=folds).mean())


def distance_ratio(model: Estimator, train: Rows, test: Rows, random_state: int) -> float | None:
    """Of the mean distances to the nearest training row. Numbers are standardised, and another category is 1 away."""
    if (tables := _tables(model, train, test, random_state)) is None:
        return None
    deviations = tables[0].astype(float).std().replace(0, 1)
    units = deviations.where(tables[0].dtypes != "bool", np.sqrt(2)).to_numpy()
    known, held, drawn = (table.to_numpy(float) / units for table in tables)
    nearest = NearestNeighbors(n_neighbors=1).fit(known)
    of_held, of_drawn = (nearest.kneighbors(rows)[0].mean() for rows in (held, drawn))
    return float(of_drawn / of_held) if of_held else None
