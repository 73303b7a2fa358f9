"""Generated tables with known groups, on which ClusterN is developed. Start with `generate.py`."""
