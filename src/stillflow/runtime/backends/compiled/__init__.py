"""The compiled tier: a segment traced with JAX and run as one XLA call. Loaded at the first compile."""
