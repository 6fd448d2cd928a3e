"""Image files to arrays of height, width and channels, and back. Decoders raise ValueError with a reason."""
