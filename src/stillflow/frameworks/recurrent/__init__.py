"""Recurrent networks: cells, the loops that run them, and models of sequences."""
