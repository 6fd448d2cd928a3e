"""Optimizers, learning-rate schedules, moving averages and the coordination of threads."""
