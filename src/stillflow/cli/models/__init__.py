"""The commands that look inside model files. None of them runs an op or unpickles anything."""
