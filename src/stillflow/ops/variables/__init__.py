"""Ops that read and write variables. The ref and resource forms share one kernel and shape rule."""
