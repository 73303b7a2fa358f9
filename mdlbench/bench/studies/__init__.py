"""Experiments that are not sweeps of held-out error."""
