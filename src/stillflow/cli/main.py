"""The `stillflow` command."""

import sys

from stillflow.cli.running import run


def main() -> None:
    match sys.argv[1:]:
        # With no option of ours to parse, a program need not wait a quarter of a second for the parser.
        case ["run", first, *others] if first == "-m" or not first.startswith("-"):
            run([first, *others])
    from stillflow.cli.commands import app

    app(prog_name="stillflow")
