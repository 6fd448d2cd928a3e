"""Checkpoints on disk: V2 bundles, V1 tables, and the `checkpoint` state file."""
