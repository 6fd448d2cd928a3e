"""What `pip` means under `stillflow run`. An old script's `pip install` must break no environment."""

import os
import sys
from pathlib import Path

from stillflow.cli.setup.command import setup
from stillflow.cli.setup.declared import Declared
from stillflow.launcher.environments import project_with_environment
from stillflow.launcher.processes import become_python, pip_verb


def main(arguments: list[str]) -> int:
    verb = pip_verb(arguments)
    if verb == "uninstall":
        print(
            "stillflow: `pip uninstall` is skipped, since `stillflow setup` keeps the packages.",
            file=sys.stderr,
        )
        return 0
    if verb != "install":
        become_python(["-m", "pip", *arguments])
    asked = Declared(Path.cwd())
    asked.add_pip_arguments(arguments[arguments.index(verb) + 1 :], asked.root, "pip install")
    for remark in asked.remarks:
        print(f"stillflow: {remark}", file=sys.stderr)
    added = [f"{x.name}[{','.join(x.extras)}]{f' @ {x.url}' if x.url else x.versions}" for x in asked.wanted]
    return setup(Path(project_with_environment(os.getcwd()) or "."), [*added, *map(str, asked.folders)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
