"""Choosing among networks. `search.py` is the mechanism; `density/` has AutoN's rules, and `clusters/` ClusterN's."""
