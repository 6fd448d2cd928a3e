"""Makes `float(x)` and `int(x)` heed a method that was added to a class written in C."""

import ctypes

# The numbers of the slots in Python's stable interface.
SLOTS = {"__float__": 11, "__int__": 26}
# Where a type keeps its table of number slots, and that table's length, in words.
_TABLE_PLACE, _TABLE_LENGTH = 12, 36
_get_slot = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)


def _replace(owner: type, old: int, new: int) -> None:
    """Only a word that holds `old` is written, so another layout is left alone."""
    if address := (ctypes.c_size_t * (_TABLE_PLACE + 1)).from_address(id(owner))[_TABLE_PLACE]:
        table = (ctypes.c_size_t * _TABLE_LENGTH).from_address(address)
        if old in table:
            table[list(table).index(old)] = new
    subclasses: list[type] = owner.__subclasses__()
    for subclass in subclasses:
        _replace(subclass, old, new)


def look_up_by_name(owner: type, name: str) -> None:
    """Gives `owner` and its subclasses the slot of a Python class, which calls the method of that name."""
    model = type("Model", (), {name: lambda self: 0})
    _replace(owner, _get_slot(owner, SLOTS[name]), _get_slot(model, SLOTS[name]))
