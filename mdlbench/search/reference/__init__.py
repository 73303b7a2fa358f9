"""Learning a model's `Reference` from its training rows: the judges of outliers, a census, and replicates."""
