"""Generators, bundled data, files and splits."""
