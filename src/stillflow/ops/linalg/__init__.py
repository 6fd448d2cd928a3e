"""Factorizations, solvers and functions of matrices, each over a batch of them."""
