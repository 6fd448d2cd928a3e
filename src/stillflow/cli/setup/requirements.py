"""One requirement, as people write it for pip or for conda."""

import contextlib
import dataclasses
import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from stillflow.cli.setup import catalog

_URL = re.compile(r"(?:\w+\+)?(?:https?|git|ssh)://\S+")
_LOOSE = re.compile(
    r"([A-Za-z0-9][\w.-]*)\s*(\[[^]]*\])?\s*[(:]?\s*([<>=!~]*)\s*v?(\d[\w.*+]*)?(=\S+|\)|\s*,.*)?"
)


@dataclasses.dataclass(frozen=True)
class Wanted:
    name: str
    origin: str
    """The place that asks for it, or the package that does."""
    versions: str = ""
    extras: tuple[str, ...] = ()
    url: str = ""

    @property
    def is_pinned(self) -> bool:
        return self.versions.startswith("==")

    def __str__(self) -> str:
        return self.name + self.versions


class Unreadable(ValueError):
    pass


def _from_url(url: str, origin: str) -> Wanted:
    egg = re.search(r"[#&]egg=([\w.-]+?)(?:-\d[\w.]*)?(?:$|[&\[=])", url)
    last = re.split("[#?]", url)[0].rstrip("/").rpartition("/")[2]
    name = egg[1] if egg else re.split(r"@|\.git\b|-\d|\.zip|\.tar", last)[0]
    # GitHub has turned the git protocol off.
    url = re.sub(r"^(git\+)?git://github", "git+https://github", url.partition("#egg=")[0])
    return Wanted(canonicalize_name(name), origin, url=url)


def _loosely(text: str) -> str:
    """Conda's `numpy=1.16=py36_0`, and what is typed by hand: `numpy 1.16`, `numpy (1.16)`, `numpy=>1`."""
    if not (match := _LOOSE.fullmatch(text)) or (match[3] and not match[4]):
        raise Unreadable(text)
    name, extras, sign, version, _ = match.groups("")
    sign = {"=>": ">=", "=<": "<=", "=": "", "===": "=="}.get(sign, sign)
    if version.endswith("+"):
        sign, version = ">=", version[:-1]
    version = re.sub(r"\.?[x*]$", "", version)
    versions = f"{sign}{version}" if sign else f"=={version}.*" if version else ""
    with contextlib.suppress(InvalidSpecifier):
        return f"{name}{extras}{SpecifierSet(versions)}"
    return name + extras


def parse(text: str, origin: str, extras: tuple[str, ...] = ()) -> Wanted | None:
    """None if its marker leaves it out. `extras` are those asked of the package that has this requirement."""
    text = re.sub(r"\s--\w.*", "", text).strip()
    if _URL.match(text):
        return _from_url(text, origin)
    try:
        found = Requirement(text)
    except InvalidRequirement:
        try:
            found = Requirement(_loosely(text))
        except InvalidRequirement:
            raise Unreadable(text) from None
    if found.marker and not any(found.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
        return None
    # A freeze under conda names the folders in which its packages were built.
    url = found.url if found.url and _URL.match(found.url) else ""
    name = catalog.usual_name(canonicalize_name(found.name))
    return Wanted(name, origin, str(found.specifier), tuple(sorted(found.extras)), url)


def parse_conda(text: str, origin: str) -> Wanted | None:
    """None for what is not a Python package, which its build string or its name tells."""
    text = text.rpartition("::")[2].strip()
    name, _, build = (re.split(r"[<>!~=\s]+", text.lower()) + ["", ""])[:3]
    is_other_build = "," not in text and build[:1].isalpha() and "py" not in build
    if is_other_build or name.startswith("_") or catalog.is_system_package(name.replace("_", "-")):
        return None
    return parse(text, origin)
