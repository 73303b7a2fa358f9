"""Where the pickles of commit 1db1841 look for `Units`."""

from mdlbench.adapters.standardized import Units as Units
