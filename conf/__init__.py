"""Hydra configs, installed as `mdlbench.conf`."""
