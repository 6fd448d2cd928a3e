"""Gives old code back what its libraries have removed, and leaves the libraries as they are."""
