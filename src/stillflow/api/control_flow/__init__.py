"""Branches, loops, TensorArrays, and ops that act during a run."""
