"""The packages of the Python that Stillflow is installed in, which every environment sees behind its own."""

import contextlib
import functools
import importlib.metadata
import os
import sys

from packaging.utils import canonicalize_name

import stillflow
from stillflow.cli.setup import catalog
from stillflow.cli.setup.requirements import Unreadable, Wanted, parse
from stillflow.launcher.environments import ACTIVE


@functools.cache
def folders() -> list[str]:
    active = os.environ.get(ACTIVE) or os.devnull
    installed = [
        x for x in sys.path if x.endswith("-packages") and os.path.isdir(x) and not x.startswith(active)
    ]
    return list(dict.fromkeys([os.path.dirname(stillflow.__path__[0]), *installed]))


@functools.cache
def _distributions() -> dict[str, importlib.metadata.Distribution]:
    found = reversed(list(importlib.metadata.distributions(path=folders())))
    return {canonicalize_name(each.name): each for each in found if each.name}


@functools.cache
def versions() -> dict[str, str]:
    return {name: each.version for name, each in _distributions().items()}


def dependencies(distribution: importlib.metadata.Distribution, of: Wanted) -> list[Wanted]:
    found = []
    for text in distribution.requires or []:
        with contextlib.suppress(Unreadable):
            found.append(parse(text, of.name, of.extras))
    return list(filter(None, found))


@functools.cache
def needed_by_stillflow() -> dict[str, str]:
    """Their versions. Stillflow also works with the old releases of those that are kept old."""
    pending, found = [Wanted("stillflow", "")], {}
    while pending:
        if (wanted := pending.pop()).name not in found and wanted.name in _distributions():
            found[wanted.name] = versions()[wanted.name]
            pending += dependencies(_distributions()[wanted.name], wanted)
    return {name: version for name, version in found.items() if name not in {"stillflow", *catalog.KEPT_OLD}}
