"""The environment variables that a session reads when it is made."""

import os
import sys
from dataclasses import dataclass

from stillflow.base.environment import is_on


@dataclass(frozen=True)
class Settings:
    compile: str
    debug: bool

    @classmethod
    def from_environment(cls) -> "Settings":
        mode = os.environ.get("STILLFLOW_COMPILE", "").lower() or "auto"
        if mode not in ("auto", "always", "never"):
            raise ValueError(f"STILLFLOW_COMPILE is {mode!r}, but must be auto, always or never.")
        return cls(mode, is_on("STILLFLOW_DEBUG"))

    def log(self, message: str) -> None:
        if self.debug:
            print(f"stillflow: {message}", file=sys.stderr)
