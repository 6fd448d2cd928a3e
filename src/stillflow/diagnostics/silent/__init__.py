"""Mistakes that raise no error. Each gets one warning, and only when it is certain enough."""
