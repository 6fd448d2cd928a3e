"""The standard library of Python 3.7."""

import codecs
import collections
import functools
import itertools
import json
import os
import random
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.old_world.python2.source import SourceFile

ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(func: Any) -> ArgSpec:
    import inspect

    return ArgSpec(*inspect.getfullargspec(func)[:4])


@functools.wraps(random.sample)
def sample(population: Any, k: int, **options: Any) -> list[Any]:
    """A set would do, and on Python 2 so would an array or a dictionary."""
    return random.sample(population if isinstance(population, Sequence) else tuple(population), k, **options)


@functools.wraps(random.shuffle)
def shuffle(x: Any, random: Callable[[], float] | None = None) -> None:
    if random is None:
        return sys.modules["random"].shuffle(x)
    for last in range(len(x) - 1, 0, -1):
        other = int(random() * (last + 1))
        x[last], x[other] = x[other], x[last]


def seed(a: Any = None, version: int = 2) -> None:
    """Anything else, such as a NumPy integer or a time, counted by its hash."""
    is_plain = a is None or isinstance(a, (int, float, str, bytes, bytearray))
    random.seed(a if is_plain else hash(a) % (1 << 64), version)


@functools.cache
def _is_plainly_python3(path: str | None) -> bool:
    return path is not None and os.path.isfile(path) and SourceFile(path).has_new_syntax


def split(pattern: Any, string: Any, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    """Until Python 3.7 a separator did not split where it matched nothing.

    Python 2 code gets that. So does code with an optional group, such as `(\\W+)?`, which 3.7 breaks by
    putting `None` between all the letters.
    """
    separator, caller = re.compile(pattern, flags), sys._getframe(1).f_globals
    if not getattr(caller.get("__python2__"), "IS_PYTHON2", False):
        today = separator.split(string, maxsplit)
        is_broken = None in today and not all(map(re.Match.group, separator.finditer(string)))
        if not is_broken or _is_plainly_python3(caller.get("__file__")):
            return today
    pieces, start = [], 0
    for match in itertools.islice(filter(re.Match.group, separator.finditer(string)), maxsplit or None):
        pieces += [string[start : match.start()], *match.groups()]
        start = match.end()
    return [*pieces, string[start:]]


class _NumberEncoder(json.JSONEncoder):
    """Libraries gave a float64, which JSON takes, for many a statistic that is a float32 under NumPy 2."""

    def default(self, o: Any) -> Any:
        return float(o) if type(o).__name__ in ("float16", "float32") else super().default(o)


def dump_json(obj: Any, fp: Any, *, cls: Any = None, **options: Any) -> None:
    json.dump(obj, fp, cls=cls or _NumberEncoder, **options)


def json_text(obj: Any, *, cls: Any = None, **options: Any) -> str:
    return json.dumps(obj, cls=cls or _NumberEncoder, **options)


def _without_universal_newlines(opener: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """The "U" of a mode asked for what every text file now does."""
    mode = arguments[1] if len(arguments) > 1 else options.pop("mode", "r")
    if "U" in mode:
        mode = "r" + mode.replace("U", "").replace("r", "")
    if not arguments:
        return opener(mode=mode, **options)
    return opener(arguments[0], mode, *arguments[2:], **options)


open_file, open_encoded = (
    functools.partial(_without_universal_newlines, each) for each in (open, codecs.open)
)


def escape(s: str, quote: bool = False) -> str:
    import html

    escaped = html.escape(s, quote=False)
    return escaped.replace('"', "&quot;") if quote else escaped


def unescape(self: Any, s: str) -> str:
    import html

    return html.unescape(s)


def linux_distribution(*_: Any, **__: Any) -> tuple[str, ...]:
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    return tuple(release.get(key, "") for key in ("NAME", "VERSION_ID", "VERSION_CODENAME"))


def children(self: Any) -> list[Any]:
    return list(self)


def descendants(self: Any, tag: str | None = None) -> list[Any]:
    return list(self.iter(tag))


def image_format(file: Any, h: bytes | None = None) -> str | None:
    """`imghdr.what`."""
    import io

    from PIL import Image

    start = file.tell() if h is None and hasattr(file, "read") else None
    try:
        with Image.open(file if h is None else io.BytesIO(h)) as image:
            return str(image.format).lower().replace("mpo", "jpeg")
    except Image.UnidentifiedImageError:
        return None
    finally:
        if start is not None:
            file.seek(start)
