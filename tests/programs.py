"""Runs programs in processes of their own."""

import json
import os
import pathlib
import subprocess
import sys
import textwrap

ROOT = pathlib.Path(__file__).parents[1]
STILLFLOW = [sys.executable, "-m", "stillflow"]


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("STILLFLOW_")}
    paths = [str(ROOT / "src"), *variables.pop("paths", [])]
    return {**inherited, "STILLFLOW_CACHE": "off", "PYTHONPATH": os.pathsep.join(paths), **variables}


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def execute(command, cwd, **variables):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )


def launch(folder, source, *arguments, **variables):
    """Runs `source` as main.py in `folder` under `stillflow run`."""
    write(folder / "main.py", source)
    return execute([*STILLFLOW, "run", "main.py", *arguments], folder, **variables)


def output(result):
    """The lines that a program printed, once it has succeeded with nothing on stderr."""
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout.splitlines()


def write_notebook(path, *sources, kernel="python3"):
    cells = [
        {"cell_type": "code", "metadata": {}, "execution_count": None, "outputs": [], "source": source}
        for source in sources
    ]
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel, "language": "python"}}
    return write(path, json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 2}))
