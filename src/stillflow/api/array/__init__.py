"""Functions that make tensors, describe them, or move their elements."""
