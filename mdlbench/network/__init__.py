"""Links, starts and the one fit loop, in pure JAX over any family."""
