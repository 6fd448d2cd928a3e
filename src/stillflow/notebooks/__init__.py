"""Runs notebooks, and serves as their kernel."""
