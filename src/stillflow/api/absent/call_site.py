"""How the running line of a frame is written. `tf.name` and `hasattr(tf, "name")` differ in nothing else."""

import dis
import functools
import inspect
import itertools
import linecache
from types import CodeType, FrameType

_NAMING = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
_HANDLER_HEAD = ("PUSH_EXC_INFO", "LOAD_NAME", "LOAD_GLOBAL", "BUILD_TUPLE", "POP_TOP")
_FOR_MISSING_NAMES = {"AttributeError", "ImportError", "Exception", "BaseException"}


def _instructions(code: CodeType, offset: int) -> list[dis.Instruction]:
    """From the one that is at `offset` on."""
    every = list(dis.get_instructions(code))
    return every[sum(each.offset <= offset for each in every) - 1 :]


@functools.lru_cache(maxsize=1024)
def _next_two(code: CodeType, offset: int) -> list[str]:
    return [each.opname for each in _instructions(code, offset)[:2]]


def spells_name_out(frame: FrameType) -> bool:
    """True for `a.b` and `from a import b`, and false for `hasattr` and `getattr`."""
    return _next_two(frame.f_code, frame.f_lasti)[0] in _NAMING


def drops_result(frame: FrameType) -> bool:
    return _next_two(frame.f_code, frame.f_lasti)[-1] == "POP_TOP"


def receiver(frame: FrameType) -> FrameType:
    """The frame that gets the result of a call, past the functions that only return it."""
    while frame.f_back is not None and _next_two(frame.f_code, frame.f_lasti)[-1] == "RETURN_VALUE":
        frame = frame.f_back
    return frame


def has_fallback(frame: FrameType) -> bool:
    """Whether the line is directly inside a `try` that has another way to go if a name is missing."""
    return _is_guarded(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=1024)
def _is_guarded(code: CodeType, offset: int) -> bool:
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        if entry.start <= offset < entry.end:
            handler = _instructions(code, entry.target)
            head = itertools.takewhile(lambda each: each.opname in _HANDLER_HEAD, handler)
            is_bare = handler[1].opname == "POP_TOP"
            catches = is_bare or any(each.argval in _FOR_MISSING_NAMES for each in head)
            return catches and not _gives_up(handler)
    return False


def _gives_up(handler: list[dis.Instruction]) -> bool:
    """A handler that raises, or only looks for the name's older place, gains nothing from an error."""
    body = itertools.takewhile(lambda each: each.opname != "POP_EXCEPT", handler)
    return any(
        each.opname == "RAISE_VARARGS"
        or (each.opname == "IMPORT_NAME" and each.argval.startswith("tensorflow"))
        for each in body
    )


def is_in_optional_import(frame: FrameType) -> bool:
    """Whether the frame runs for an import that has another way to go if it fails."""
    while frame.f_back is not None:
        frame = frame.f_back
        if _next_two(frame.f_code, frame.f_lasti)[0] == "IMPORT_NAME" and has_fallback(frame):
            return True
    return False


def is_decorator(frame: FrameType) -> bool:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("@")


def is_being_imported(frame: FrameType) -> bool:
    """Whether the frame is the top level of a module that is being imported, or a class body in it."""
    is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
    return not is_function and getattr(frame.f_globals.get("__spec__"), "_initializing", False)
