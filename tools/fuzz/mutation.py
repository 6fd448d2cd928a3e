"""Changes a message field by field. Flipping its bytes would seldom get past the protobuf parser."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

_NUMBERS = [0, 1, 2, 3, 4, 5, 7, 9, 20, 21, 33, 65, 101, -1, -2, -9, 255, 10**5, 10**9, 2**31 - 1, -(2**31)]
_WIDE_NUMBERS = [*_NUMBERS, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -1.0, 1e-30, 1e30, float("inf"), float("nan")]


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            is_map = field.message_type.GetOptions().map_entry
            for item in value.values() if is_map else value if field.is_repeated else [value]:
                if isinstance(item, Message):
                    yield from _parts(item)


def _scalar(field: Any, old: Any, parts: list[Any], rng: random.Random) -> Any:
    if field.cpp_type in (field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE):
        return rng.choice(_FLOATS)
    if field.cpp_type != field.CPPTYPE_STRING:
        return rng.choice(_WIDE_NUMBERS if field.cpp_type == field.CPPTYPE_INT64 else _NUMBERS)
    if field.type == field.TYPE_BYTES and old and rng.random() < 0.7:
        at = rng.randrange(0, len(old), 4)
        return old[:at] + rng.choice(_NUMBERS).to_bytes(4, "little", signed=True) + old[at + 4 :]
    other = rng.choice(parts)
    text = rng.choice([getattr(other, "op", ""), getattr(other, "name", "")])
    text = rng.choice(["", "", "", "^"]) + str(text) + rng.choice(["", "", "", ":1", ":99999999", ":x", "/"])
    return text.encode() if field.type == field.TYPE_BYTES else text


def _change(parts: list[Any], rng: random.Random) -> None:
    part = rng.choice(parts)
    fields = [field for field, _ in part.ListFields()]
    field = rng.choice(fields if fields and rng.random() < 0.85 else list(part.DESCRIPTOR.fields))
    value, choice = getattr(part, field.name), rng.random()
    if choice < 0.1:
        part.ClearField(field.name)
    elif choice < 0.3:
        twin = type(part)()
        twin.CopyFrom(rng.choice([other for other in parts if type(other) is type(part)]))
        (part.MergeFrom if choice < 0.2 else part.CopyFrom)(twin)
    elif field.is_repeated and value and choice < 0.45:
        del value[rng.choice(sorted(value)) if hasattr(value, "keys") else rng.randrange(len(value))]
    elif field.message_type is not None:
        value.add() if field.is_repeated else value.SetInParent()
    elif not field.is_repeated:
        setattr(part, field.name, _scalar(field, value, parts, rng))
    elif value and choice < 0.85:
        at = rng.randrange(len(value))
        value[at] = _scalar(field, value[at], parts, rng)
    else:
        value.append(_scalar(field, None, parts, rng))


def mutate(message: Any, rng: random.Random) -> None:
    parts = list(_parts(message))
    for _ in range(rng.randint(1, 3)):
        with contextlib.suppress(AttributeError, IndexError, TypeError, ValueError):  # no value of that field
            _change(parts, rng)
