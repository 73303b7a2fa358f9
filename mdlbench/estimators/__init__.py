"""The scikit-learn face of the networks."""
