"""Runs Python 2 projects, by translating each module in memory as it is imported."""
