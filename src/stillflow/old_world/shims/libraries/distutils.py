"""The parts of `distutils`, which Python 3.12 removed, that programs use as they run."""

import functools
import os
import re
import shutil
from typing import Any


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.version: Any = [int(part) if part.isdigit() else part for part in parts]

    def _key(self) -> Any:
        return self.version

    def _key_of(self, other: Any) -> Any:
        return (other if isinstance(other, LooseVersion) else type(self)(str(other)))._key()

    def __eq__(self, other: Any) -> bool:
        return self._key() == self._key_of(other)

    def __lt__(self, other: Any) -> bool:
        return self._key() < self._key_of(other)

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__} ({self.vstring!r})"


class StrictVersion(LooseVersion):
    def __init__(self, vstring: str) -> None:
        match = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", vstring)
        if match is None:
            raise ValueError(f"invalid version number {vstring!r}")
        self.vstring, self.version = vstring, tuple(int(part or 0) for part in match.groups()[:3])
        self.prerelease = (match[4], int(match[5])) if match[4] else None

    def _key(self) -> Any:
        return self.version, self.prerelease is None, self.prerelease or ()


def strtobool(val: str) -> int:
    if val.lower() in ("y", "yes", "t", "true", "on", "1"):
        return 1
    if val.lower() in ("n", "no", "f", "false", "off", "0"):
        return 0
    raise ValueError(f"invalid truth value {val!r}")


def find_executable(executable: str, path: str | None = None) -> str | None:
    return shutil.which(executable, path=path)


def copy_tree(src: str, dst: str) -> list[str]:
    copied: list[str] = []
    shutil.copytree(
        src, dst, dirs_exist_ok=True, copy_function=lambda *ends: copied.append(shutil.copy2(*ends))
    )
    return copied


def mkpath(name: str, mode: int = 0o777) -> None:
    os.makedirs(name or ".", mode, exist_ok=True)


remove_tree = shutil.rmtree
