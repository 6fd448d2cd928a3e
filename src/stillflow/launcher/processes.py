"""Brings Stillflow into other Python processes, through the `sitecustomize` module in startup/."""

import os
import signal
import subprocess
import sys
from typing import NoReturn

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


def include_children() -> None:
    """Pythons that this process starts from now on get Stillflow too."""
    current = os.environ.get("PYTHONPATH")
    others = [entry for entry in current.split(os.pathsep) if entry != _STARTUP] if current else []
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *others])


def become_python(arguments: list[str]) -> NoReturn:
    """Hands the process to the interpreter itself, so a program meets no imitation of it."""
    include_children()
    command = [sys.executable, *arguments]
    if os.name == "posix":
        os.execv(sys.executable, command)
    # Windows cannot replace a process. Ctrl-C reaches the whole console, and is the program's to handle.
    signal.signal(signal.SIGINT, lambda *_: None)
    os._exit(subprocess.call(command))
