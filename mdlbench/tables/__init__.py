"""A user's table as numbers: column kinds, units and checks."""
