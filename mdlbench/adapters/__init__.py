"""What puts another kind of model under the benchmark's contract: checked rows, units, and NumPyro programs."""
