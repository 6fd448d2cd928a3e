"""Bytes on disk to arrays and messages, and back."""
