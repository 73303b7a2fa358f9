"""ClusterN: mixtures vote on which rows belong together, and a tree of the votes is cut. Start with `find.py`."""
