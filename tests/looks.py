"""What a library sees when it inspects a public name: its kind, `__name__`, bases and parameters.

With TensorFlow 1.15.5's Python, `python -m tests.looks` records them. This file runs on Python 3.7 as well.
"""

import collections
import enum
import functools
import inspect
import json
import lzma
import pathlib
import re
import sys

HERE = pathlib.Path(__file__).parent
RECORDING = HERE / "recorded/looks.json.xz"
NAMES = HERE.parent / "src/stillflow/api/absent/names.txt.xz"
_MARKS = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def _default(value):
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(_default, value))
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if value is None or isinstance(value, (int, float, str, bytes, dict)) or type(value).__name__ == "DType":
        return repr(value)
    return getattr(value, "__name__", f"<{type(value).__name__}>")


def _parameter(parameter):
    if parameter.kind in _MARKS:
        return _MARKS[parameter.kind]
    name = f"{parameter.name}:" if parameter.kind == parameter.KEYWORD_ONLY else parameter.name
    return name if parameter.default is parameter.empty else f"{name}={_default(parameter.default)}"


def parameters(function):
    """Such as `["x", "axis=0", "*", "keyword_only:=1", "**"]`, or None for a function written in C."""
    try:
        return [_parameter(parameter) for parameter in inspect.signature(function).parameters.values()]
    except (TypeError, ValueError):
        return None


def _is_its_own(value):
    module = getattr(value, "__module__", None) or ""
    return module.startswith("tensorflow") and not module.endswith("_pb2")


def member(cls, name):
    found = next(vars(base)[name] for base in cls.__mro__ if name in vars(base))
    if isinstance(found, (classmethod, staticmethod)):
        return {"kind": "class method", "parameters": parameters(getattr(cls, name))}
    if inspect.isfunction(found):
        listed = parameters(found)
        return {"kind": "method", "parameters": listed if listed[:1] == ["*"] else listed[1:]}
    return {"kind": "value"}


def _constructor(cls):
    """That of `__init__`, or of `__new__` for a named tuple."""
    return (parameters(cls.__new__ if issubclass(cls, tuple) else cls.__init__) or [])[1:]


def describe(value):
    if inspect.isclass(value):
        own = [
            base
            for base in value.__mro__
            if base.__module__.startswith(("tensorflow", "stillflow", "keras_"))
        ]
        names = {name for base in own for name in vars(base)}
        shown = sorted(name for name in names if name[0] != "_" or name == "__call__")
        return {
            "kind": "class",
            "name": value.__name__,
            "bases": [base.__name__ for base in value.__bases__],
            "parameters": _constructor(value),
            "members": {name: member(value, name) for name in shown},
        }
    if inspect.isroutine(value):
        return {"kind": "function", "name": value.__name__, "parameters": parameters(value)}
    return {"kind": "object"}


def at(tf, path):
    return functools.reduce(lambda parent, name: getattr(parent, name, None), path.split("."), tf)


def _public_paths():
    rows = (line.split("\t") for line in lzma.decompress(NAMES.read_bytes()).decode().splitlines())
    for kind, module, entries in rows:
        if kind == "public":
            names = (re.match(r"\w+", entry)[0] for entry in entries.split())
            yield from (f"{module}.{name}".lstrip(".") for name in names if not name.startswith("_"))


def describe_all(tf, paths):
    """The functions and classes among `paths`. A class also lists the paths of its ancestors among them."""
    found = {path: at(tf, path) for path in paths}
    homes = collections.defaultdict(list)
    for path, value in found.items():
        homes[id(value)].append(path)
    described = {}
    for value in {id(value): value for value in found.values() if value is not None}.values():
        looks = describe(value)
        if looks["kind"] == "class":
            looks["ancestors"] = [path for base in value.__mro__ for path in homes.get(id(base), ())]
        described.update(dict.fromkeys(homes[id(value)], looks))
    return described


def load_recording():
    return json.loads(lzma.decompress(RECORDING.read_bytes()))


if __name__ == "__main__":
    import tensorflow

    assert tensorflow.__version__ == "1.15.5" and "stillflow" not in sys.modules
    everything = describe_all(tensorflow, _public_paths())
    # The others are what TensorFlow took from protobuf, absl and the standard library.
    kept = {
        path: looks
        for path, looks in everything.items()
        if looks["kind"] != "object" and _is_its_own(at(tensorflow, path))
    }
    RECORDING.write_bytes(lzma.compress(json.dumps(kept).encode()))
