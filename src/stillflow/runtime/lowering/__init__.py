"""From the ops that a run needs to the IR."""
