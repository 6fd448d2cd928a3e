"""`python -m stillflow` is the `stillflow` command."""

from stillflow.cli.main import main

main()
