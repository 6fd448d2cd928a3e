"""What to say about a name that Stillflow does not have."""
