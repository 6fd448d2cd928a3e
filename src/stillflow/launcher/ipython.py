"""What an IPython shell gets: Python 2 in its cells, and the magics that TensorFlow 1's notebooks use."""

import functools
import linecache
import warnings
from typing import Any

from IPython.core.error import UsageError

from stillflow.graph import origin
from stillflow.launcher.environments import choose_environment, enter_environment
from stillflow.launcher.processes import include_children, our_python
from stillflow.launcher.tracebacks import hide_in_notebook
from stillflow.old_world.python2.cells import CellTranslator


def _tensorflow_version(line: str) -> None:
    """Colab's choice of a version."""
    if not line.strip().startswith("1") and line.strip():
        raise UsageError(f"Stillflow is TensorFlow 1.15, and this notebook asks for {line.strip()}.")
    print("TensorFlow 1.x selected.")


def _enter_new_environment(_: Any) -> None:
    """An earlier cell's `pip install` may have made it."""
    choose_environment(".")
    enter_environment()
    include_children()


def _name_cells(shell: Any) -> None:
    """Has error reports and warnings name a cell as the shell's own tracebacks do: "Cell In[3]"."""
    format_warning = warnings.formatwarning

    def name(path: str) -> str | None:
        words = shell.compile.format_code_name(path)
        return " ".join(words) if words else None

    def format_with_cell(
        message: Any, category: Any, filename: str, lineno: int, line: str | None = None
    ) -> str:
        source = linecache.getline(filename, lineno) if line is None else line
        return format_warning(message, category, name(filename) or filename, lineno, source)

    # Older releases of IPython lack it.
    if hasattr(shell.compile, "format_code_name"):
        origin.cell_namers.append(name)
        warnings.formatwarning = format_with_cell


@functools.cache
def equip(shell: Any) -> None:
    _name_cells(shell)
    hide_in_notebook(shell)
    CellTranslator(shell)
    shell.register_magic_function(_tensorflow_version, "line", "tensorflow_version")
    # IPython's own would install into the kernel's Python, which may be the user's.
    shell.register_magic_function(lambda line: shell.system(f'"{our_python()}" -m pip {line}'), "line", "pip")
    shell.events.register("pre_run_cell", _enter_new_environment)
