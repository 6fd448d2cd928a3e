"""Seeded random programs. They run unchanged on TensorFlow 1.15.5, and so on Python 3.7."""
