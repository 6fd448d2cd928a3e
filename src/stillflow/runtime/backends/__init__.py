"""What runs a segment: NumPy on the host, or XLA on a CPU, a GPU or any other device."""
