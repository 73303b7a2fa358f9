"""Jobs and sweeps: split, fit, score, store, resume."""
