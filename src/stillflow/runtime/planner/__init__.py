"""Turns fetches and feeds into nodes over numbered slots, and cuts those into segments."""
