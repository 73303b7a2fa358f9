"""Competing methods, one file each. Import them as `mdlbench.baselines.<name>`."""
