"""The static graph: nodes, tensors, scopes, control flow and the op registry."""
