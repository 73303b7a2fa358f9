"""Gaussian columns. `algebra.py` has their geometry, and `common.py` the work on rows that all covariances share."""
