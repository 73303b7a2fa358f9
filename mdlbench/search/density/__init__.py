"""AutoN's rules: which candidates to try, and how to make a density of them. Start with `find.py`."""
