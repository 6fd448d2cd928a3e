"""The versions that a project's README pins.

A README is prose, and may speak of other projects and of what went wrong. So it only narrows the choice
for a package that is needed anyway, and never names a package, an address or an index.
"""

import collections
import re

from stillflow.cli.project import Project, source_text
from stillflow.cli.setup.requirements import Wanted, parse

_PIN = r"[A-Za-z](?:[\w.-]*[A-Za-z\d])?(?:\[[\w,]+\])? ?== ?\d+(?:\.\d+)+"
_INSTALL_COMMAND = re.compile(r"\b(?:pip[23]?|conda) install ([^#`;&|]*)")
_ARGUMENT = re.compile(rf"(?<![^\s'\"]){_PIN}(?![^\s'\"])")
_LIST_ITEM = re.compile(rf"[\s*+`-]*(?:\d+\. +`?)?({_PIN})[\s*`,]*")


def _pins_in(line: str) -> list[str]:
    if item := _LIST_ITEM.fullmatch(line):
        return [item[1]]
    return [pin for arguments in _INSTALL_COMMAND.findall(line) for pin in _ARGUMENT.findall(arguments)]


def readme_pins(project: Project) -> dict[str, Wanted]:
    """By name. A package that is given two versions has none."""
    found = collections.defaultdict(list)
    for path in project.readmes:
        for number, line in enumerate(source_text(path).splitlines(), 1):
            for pin in filter(None, (parse(text, f"{path.name}:{number}") for text in _pins_in(line))):
                found[pin.name].append(pin)
    return {name: pins[0] for name, pins in found.items() if len({pin.versions for pin in pins}) == 1}
