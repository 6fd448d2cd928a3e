"""Ops on sparse tensors, each of which travels as indices, values and a dense shape."""
