"""Gives a program the Python and the libraries that it was written for."""
