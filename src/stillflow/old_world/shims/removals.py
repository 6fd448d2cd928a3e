"""Says what became of a name that a library no longer has."""

import itertools
import re
import sys
from types import ModuleType

from stillflow.old_world.shims import census
from stillflow.old_world.shims.table import BORROWED, MEMBERS, OLD_LIBRARIES

SHIMMED = "shimmed"

_DISTRIBUTIONS = {
    "PIL": ["pillow"],
    "cv2": ["opencv-python", "opencv-python-headless", "opencv-contrib-python"],
    "skimage": ["scikit-image"],
    "sklearn": ["scikit-learn"],
    "yaml": ["pyyaml"],
}


def _starts(name: str) -> list[str]:
    """`name` and all that it lies in, longest first."""
    return list(itertools.accumulate(name.split("."), "{}.{}".format))[::-1]


def _last_release(name: str) -> tuple[str, str, str] | None:
    """The library, the start of `name` that it removed, and the last release that had it."""
    if library := census.library_of(name):
        removed = census.read(library).removed
        return next(((library, start, removed[start]) for start in _starts(name) if start in removed), None)
    return None


def _installed_release(library: str) -> tuple[int, ...] | None:
    import importlib.metadata

    if library == "python":
        return sys.version_info[:2]
    for distribution in _DISTRIBUTIONS.get(library, [library]):
        for found in importlib.metadata.distributions(name=distribution):
            return census.release_number(found.version)
    return None


def fate(name: str) -> str | None:
    """ "shimmed", "removed, last in NumPy 1.26", or None if the installed library has the dotted name.

    A method is named by its class: "pandas.DataFrame.ix". No library is imported.
    """
    removal = _last_release(name)
    if removal:
        installed = _installed_release(removal[0])
        if installed and installed <= census.release_number(removal[2]):
            return None
    if any(start in OLD_LIBRARIES.removed or start in OLD_LIBRARIES.modules for start in _starts(name)):
        return SHIMMED
    if removal is None:
        return None
    library, start, release = removal
    if start.rpartition(".")[0] in BORROWED:
        lent = f"{BORROWED[library][0]}{start.removeprefix(library)}"
        if fate(lent) in (None, SHIMMED):
            return SHIMMED
    # A module may be there for the shims inside it, and a class may inherit from one beside it.
    holds_shim = any(row.startswith(f"{name}.") for row in (*OLD_LIBRARIES.modules, *OLD_LIBRARIES.removed))
    if holds_shim or any(re.fullmatch(re.sub(r":\w+", r".\\w+", row), start) for row in MEMBERS):
        return SHIMMED
    return f"removed, last in {census.PACKAGES[library]} {release}"


def _missing_member(owner: type, name: str) -> str | None:
    for base in owner.__mro__:
        if library := census.library_of(base.__module__):
            ending = f".{base.__name__}.{name}"
            if found := next((row for row in census.read(library).removed if row.endswith(ending)), None):
                return found
    return None


def _missing_name(error: BaseException) -> str | None:
    if isinstance(error, ImportError):
        return error.name
    if not isinstance(error, AttributeError) or error.name is None:
        return None
    if isinstance(error.obj, ModuleType):
        return f"{error.obj.__name__}.{error.name}"
    return _missing_member(error.obj if isinstance(error.obj, type) else type(error.obj), error.name)


def removal_note(name: str) -> str | None:
    if removal := _last_release(name):
        library, start, release = removal
        lacking = "it" if start == name else name
        last = f"{census.PACKAGES[library]} {release}"
        return f"{start} was last in {last}, and Stillflow has no shim for {lacking}."
    return None


def explain(error: BaseException, name: str | None = None) -> None:
    """Adds the last release that had the missing name to the error's message, once."""
    name = name or _missing_name(error)
    note = removal_note(name) if name else None
    if note and note not in str(error):
        error.args = (f"{str(error).rstrip('.')}. {note}",)
        if isinstance(error, ImportError):
            error.msg = error.args[0]
