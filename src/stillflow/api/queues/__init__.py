"""Queues, readers, and the functions that build input pipelines from them."""
