"""Queues, readers and the other things that threads hand values through."""
