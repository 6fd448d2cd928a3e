"""Nested elements and their specs, which datasets, loops and layers share."""
