"""ClusterN's rules: a pool of networks, their consensus, and one network that holds it. Start with `find.py`."""
