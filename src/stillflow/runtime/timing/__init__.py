"""Where the time goes: for a whole process (`--profile`), or for one run (`RunOptions.trace_level`)."""
