"""A file for each method. It is a function of a `Posterior` and a JAX key, which yields ever better `Draws`."""
