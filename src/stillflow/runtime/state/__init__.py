"""What outlives a run: variables, random streams and resources."""
