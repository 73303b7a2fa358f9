"""The scikit-learn face of the networks."""

from mdlbench.estimators.legacy import register_old_modules

register_old_modules()
