"""Fitting rows that are never all in memory: in passes (`batches.py`), or as they come (`online.py`)."""
