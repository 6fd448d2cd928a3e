"""Switches in the environment."""

import os


def is_on(name: str) -> bool:
    return os.environ.get(name, "") not in ("", "0")
