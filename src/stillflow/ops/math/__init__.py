"""Arithmetic, reductions, products and the other numerical op families."""
