"""The environment variables that a session reads when it is made."""

import os
import sys
from dataclasses import dataclass

from stillflow.base.environment import is_on


def _names(variable: str) -> frozenset[str]:
    return frozenset(os.environ.get(variable, "").lower().replace(",", " ").split())


@dataclass(frozen=True)
class Settings:
    compile: str = "auto"
    debug: bool = False
    shown: frozenset[str] = frozenset()
    """The passes after which the IR is printed."""
    disabled: frozenset[str] = frozenset()
    verifies: bool = False

    @classmethod
    def from_environment(cls) -> "Settings":
        mode = os.environ.get("STILLFLOW_COMPILE", "").lower() or "auto"
        if mode not in ("auto", "always", "never"):
            raise ValueError(f"STILLFLOW_COMPILE is {mode!r}, but must be auto, always or never.")
        debug = is_on("STILLFLOW_DEBUG")
        verifies = debug or is_on("STILLFLOW_VERIFY")
        return cls(mode, debug, _names("STILLFLOW_DEBUG"), _names("STILLFLOW_DISABLE"), verifies)

    def log(self, message: str) -> None:
        if self.debug:
            print(f"stillflow: {message}", file=sys.stderr)
