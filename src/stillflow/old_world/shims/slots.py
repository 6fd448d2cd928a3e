"""Sets an attribute of a class written in C, such as `ndarray`, so that operators heed it too."""

import ctypes
from typing import Any

# Py_TPFLAGS_IMMUTABLETYPE, and the word of a type object at which its flags lie.
_IMMUTABLE, _FLAGS_WORD = 1 << 8, 21


def set_member(owner: type, name: str, member: Any) -> None:
    """`setattr` itself does the work, as it also updates the slots of the class and of its subclasses."""
    if not owner.__flags__ & _IMMUTABLE:
        setattr(owner, name, member)
        return
    flags = ctypes.c_ulong.from_address(id(owner) + _FLAGS_WORD * ctypes.sizeof(ctypes.c_void_p))
    if flags.value != owner.__flags__:
        raise RuntimeError(
            f"This Python lays out its classes in a way that Stillflow does not know, so {owner.__name__} "
            "cannot be given its old behaviour. Use a supported Python, or run with --no-shims."
        )
    flags.value &= ~_IMMUTABLE
    try:
        setattr(owner, name, member)
    finally:
        flags.value |= _IMMUTABLE
