"""Branches, loops and the ops around them."""
