"""A fitted `Model`: what it says about rows, and how it is stored. Start with `model.py`."""
