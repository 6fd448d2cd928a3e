"""Turning records and files into tensors."""
