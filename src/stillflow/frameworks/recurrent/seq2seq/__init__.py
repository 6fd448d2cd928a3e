"""Decoders that make one sequence from another, and the attention that they pay to it."""
