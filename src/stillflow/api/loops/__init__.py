"""Managed training and evaluation loops: monitored sessions, their hooks, and the Supervisor."""
