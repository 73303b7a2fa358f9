"""The scikit-learn faces. Each turns its arguments into a `Spec`, and shows the `Model` that comes back."""
