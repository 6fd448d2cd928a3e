"""The host tier: nodes run one by one on NumPy."""
