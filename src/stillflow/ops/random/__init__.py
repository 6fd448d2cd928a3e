"""Random ops, which give 1.15's numbers for a given seed."""
