"""The speed study, which `python -m mdlbench experiment=speed` runs. It is not part of the wheel.

In a checkout this folder is imported as `mdlbench.benchmarks`, so a user's own `benchmarks` package cannot hide it.
"""
