"""A Jupyter kernel that starts as `stillflow.install()` would leave it, in its notebook's environment."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import stillflow
from stillflow.launcher.environments import choose_environment, enter_environment

NAME = "stillflow"


def specification() -> dict[str, Any]:
    return {
        "argv": [sys.executable, "-P", "-m", __spec__.name, "-f", "{connection_file}"],
        "display_name": "Stillflow (TensorFlow 1)",
        "language": "python",
    }


def register(prefix: str | None) -> str:
    """For this user, or under `prefix`. Gives the folder that it wrote."""
    from jupyter_client.kernelspec import KernelSpecManager

    with tempfile.TemporaryDirectory() as parent:
        (folder := Path(parent, NAME)).mkdir()
        (folder / "kernel.json").write_text(json.dumps(specification(), indent=1))
        return KernelSpecManager().install_kernel_spec(str(folder), NAME, user=not prefix, prefix=prefix)


def main() -> None:
    choose_environment(".")
    enter_environment()
    from ipykernel.kernelapp import IPKernelApp

    app = IPKernelApp.instance()
    app.initialize()
    # Only now, so that a `random.py` beside the notebook cannot break the kernel itself.
    sys.path.insert(0, "")
    stillflow.install()
    app.start()


if __name__ == "__main__":
    main()
