"""Ops that make arrays, describe them, or move their elements."""
