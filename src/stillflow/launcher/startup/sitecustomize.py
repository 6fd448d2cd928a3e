"""Runs as each Python under `stillflow run` starts, because this folder leads PYTHONPATH.

That can be any Python, 2.7 included, so the syntax is old and one without Stillflow is left as it was.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

if sys.version_info >= (3, 11):
    import importlib.util

    if importlib.util.find_spec("stillflow") is not None:
        from stillflow.launcher.process_setup import prepare_process

        prepare_process()

# Give way to the module that this one stands in front of. If there is none, `site` expects the ImportError.
_alive = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
