"""From a `Spec` and `Data` to a `Model`. Start with `fit.py`; one iteration is in `iteration.py`."""
