"""Every rewrite of the IR. `pipeline.py` lists them in order."""
