"""Errors, dtypes, shapes and wire schemas: what every other layer speaks."""
