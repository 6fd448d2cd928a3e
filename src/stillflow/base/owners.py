"""Names for unfinished files that say which process writes them, so that others can tell when it is gone."""

import contextlib
import functools
import os
import platform
import re
import time
import zlib

_NAME = re.compile(
    r"\.(?P<machine>[0-9a-f]{8})-(?P<pid>[1-9][0-9]{0,8})-"
    r"(?P<life>[0-9a-f]{8})-[0-9a-f]{16}\.(?P<kind>[a-z]+)"
)
# A container that is restarted gives its program the same process id again.
_LIFE = os.urandom(4).hex()
# Another machine's process cannot be asked. No save pauses for this long, and no clock is this far out.
_SILENT_SECONDS = 24 * 3600


@functools.cache
def _machine() -> str:
    """The same for processes that see each other's ids, which those of two containers do not."""
    namespace = ""
    with contextlib.suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(platform.node() + namespace)):08x}"


def owned_name(token: bytes, kind: str) -> str:
    """A hidden name with this process and eight bytes of `token` in it."""
    return f".{_machine()}-{os.getpid()}-{_LIFE}-{token[:8].hex()}.{kind}"


def is_owned_name(name: str, kind: str) -> bool:
    return bool((found := _NAME.fullmatch(name)) and found["kind"] == kind)


def is_long_ago(mtime_nsec: int) -> bool:
    """Never for an object store's folder, whose time is 0."""
    return 0 < mtime_nsec / 1e9 < time.time() - _SILENT_SECONDS


def is_abandoned(name: str, mtime_nsec: int) -> bool:
    """Whether the process that made the file of this owned name has ended."""
    found = _NAME.fullmatch(name)
    # On Windows, asking after a process in this way would end it.
    if not found or found["machine"] != _machine() or os.name != "posix":
        return is_long_ago(mtime_nsec)
    if int(found["pid"]) == os.getpid():
        return found["life"] != _LIFE
    try:
        os.kill(int(found["pid"]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
