"""What 1.15's private modules hold beyond public names, a file for each. `launcher/aliases` has the paths."""
