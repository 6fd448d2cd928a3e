"""The layers that only Keras has."""
