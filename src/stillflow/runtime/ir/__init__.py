"""The one representation of a run, from lowering to the backends."""
