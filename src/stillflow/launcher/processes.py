"""Brings Stillflow into other Python processes, through the `sitecustomize` module in startup/."""

import os
import signal
import subprocess
import sys
from typing import NoReturn

from stillflow.launcher.environments import ACTIVE, folder_in, python_in

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
_COMMANDS = os.path.join(os.path.dirname(_STARTUP), "commands")


def _lead(variable: str, *folders: str) -> None:
    current = os.environ.get(variable)
    others = [entry for entry in current.split(os.pathsep) if entry not in folders] if current else []
    os.environ[variable] = os.pathsep.join([*folders, *others])


def our_python() -> str:
    environment = os.environ.get(ACTIVE)
    return python_in(environment) if environment else sys.executable


def include_children() -> None:
    """Pythons that this process starts from now on get Stillflow too, and `python` in a command is ours."""
    _lead("PYTHONPATH", _STARTUP)
    os.environ["STILLFLOW_PYTHON"] = our_python()
    os.environ.setdefault("PATH", os.defpath)
    scripts = [folder_in(os.environ[ACTIVE], "scripts")] if os.environ.get(ACTIVE) else []
    if os.name == "nt":
        # Windows cannot run our commands, which are shell scripts.
        scripts.append(os.path.dirname(sys.executable))
    _lead("PATH", _COMMANDS, *scripts)


def become(command: list[str]) -> NoReturn:
    """Hands the process to the command itself, so a program meets no imitation of it."""
    if os.name == "posix":
        # Python ignores these, and the command would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execvp(command[0], command)
    # Windows cannot replace a process. Ctrl-C reaches the whole console, and is the program's to handle.
    signal.signal(signal.SIGINT, lambda *_: None)
    os._exit(subprocess.call(command))


def become_python(arguments: list[str]) -> NoReturn:
    include_children()
    become([our_python(), *arguments])


def pip_verb(arguments: list[str]) -> str | None:
    return next((word for word in arguments if not word.startswith("-")), None)


def redirect_pip() -> None:
    """Our own `python -m pip install` means what `pip install` does. Another Python's stays as it is."""
    is_pip = sys.argv[0] == "-m" and sys.orig_argv[-len(sys.argv)] in ("pip", "-mpip")
    is_ours = sys.executable == os.environ.get("STILLFLOW_PYTHON")
    if is_pip and is_ours and pip_verb(sys.argv[1:]) in ("install", "uninstall"):
        become_python(["-P", "-m", "stillflow.cli.setup.pip", *sys.argv[1:]])
