"""`stillflow check`: what stands between a project and a run, found without running any of it."""
