"""Methods of inference on any NumPyro model, judged against reference draws. This is `task=inference`."""

from mdlbench.inference.posterior import Draws, Posterior

__all__ = ["Draws", "Posterior"]
