"""Input files that are not where their names say."""

import errno
import itertools
import os
from collections.abc import Iterator

from stillflow.base import files
from stillflow.base.facts import FailedFileCall
from stillflow.base.wording import nearest
from stillflow.diagnostics.errors.failure import Failure
from stillflow.graph.advice import Advice, guess

_MOST_FOLDERS = 2000


def folders_nearby(folder: str) -> Iterator[tuple[str, list[str]]]:
    """Folders with the names of their files, shallowest first: under `folder`, here, and beside here."""
    pending = [start for start in dict.fromkeys([folder, ".", ".."]) if os.path.isdir(start)]
    seen = set()
    later = [pending.pop()]
    for queue in (pending, later):
        for current in itertools.islice(queue, _MOST_FOLDERS):
            if (real := os.path.realpath(current)) not in seen:
                seen.add(real)
                _, inner, names = next(os.walk(current), (current, [], []))
                queue += [os.path.join(current, name) for name in sorted(inner) if not name.startswith(".")]
                yield os.path.normpath(current), names


def _respellings(path: str) -> Iterator[tuple[str, str, str]]:
    yield path.strip(), "has white space or a line end around it", "strip() each name"
    yield path.lstrip("\ufeff"), "starts with a byte order mark", "read the list as 'utf-8-sig'"
    yield path.strip("\"'"), "has quotes around it", "strip them"
    yield path.replace("\\", "/"), "has Windows separators", "use / in paths"
    yield os.path.expanduser(path), "starts with ~, which only a shell expands", "use os.path.expanduser"


def missing_file(failure: Failure) -> Advice | None:
    if not isinstance(failure.fact, FailedFileCall):
        return None
    path = failure.fact.path
    if not files.is_local(path) or failure.op.type.startswith(("Save", "Write", "Merge")):
        return None
    if failure.fact.errno == errno.EISDIR:
        return Advice(f"{path} is a folder.", "list the files in it, and leave folders out of the list.")
    if failure.fact.errno != errno.ENOENT:
        return None
    for respelled, flaw, fix in _respellings(path):
        if respelled != path and os.path.exists(respelled):
            return Advice(f"the name {path!r} {flaw}; {respelled} exists.", f"{fix}.")
    folder, name = os.path.split(path)
    if "*" in name:
        return Advice(f"{path} is a pattern, but is taken as a name.", "expand it with tf.gfile.Glob.")
    looked = (
        f"{name} was looked for in {os.path.abspath(folder)}{'' if folder else ', the working directory'}"
    )
    if not os.path.isdir(folder or "."):
        looked += ", which does not exist"
    for other, names in folders_nearby(folder):
        if name in names:
            why = "" if folder else " os.listdir gives names without their folder."
            return guess(f"{looked}, but it is in {other}.{why}", f"use os.path.join({other!r}, name).")
        if name.removeprefix(os.path.basename(other)) in names:
            return guess(
                f"the folder {other} and the file's name were joined without a /.", "use os.path.join."
            )
    similar = nearest(name, os.listdir(folder or "."), 1) if os.path.isdir(folder or ".") else []
    return Advice(f"{looked}." + "".join(f" The nearest name there is {x}." for x in similar))
