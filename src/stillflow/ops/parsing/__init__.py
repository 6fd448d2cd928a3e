"""Ops that turn records and files into tensors."""
