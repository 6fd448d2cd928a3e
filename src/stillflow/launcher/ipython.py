"""What an IPython shell gets: Python 2 in its cells, and the magics that TensorFlow 1's notebooks use."""

import functools
from typing import Any

from IPython.core.error import UsageError

from stillflow.launcher.tracebacks import hide_in_notebook
from stillflow.old_world.python2.cells import CellTranslator


def _tensorflow_version(line: str) -> None:
    """Colab's choice of a version."""
    if not line.strip().startswith("1") and line.strip():
        raise UsageError(f"Stillflow is TensorFlow 1.15, and this notebook asks for {line.strip()}.")
    print("TensorFlow 1.x selected.")


@functools.cache
def equip(shell: Any) -> None:
    hide_in_notebook(shell)
    CellTranslator(shell)
    shell.register_magic_function(_tensorflow_version, "line", "tensorflow_version")
