"""Where the oldest pickles look for `Units`."""

from mdlbench.adapters.standardized import Units as Units
