"""Ops on signals: Fourier transforms and audio features."""
