"""Loaders of the well-known data sets: local files if they are there, and otherwise a download."""
