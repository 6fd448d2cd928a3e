"""Reverse-mode differentiation, which adds nodes to the graph."""
