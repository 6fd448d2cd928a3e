"""Unpickles data and never code: arrays, built-in containers, dates and SciPy's sparse matrices.

A list of allowed names is not enough for NumPy, whose `__setstate__` methods trust what they get: a forged
dtype turns a file's bytes into pointers. So a pickle is rehearsed with stand-ins that check those states.
"""

import math
import pickle
import pkgutil
import re
from collections.abc import Callable
from typing import IO, Any, NoReturn

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

Finder = Callable[[str, str], Any]

_PLAIN = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list object range set slice str tuple",
    "collections": "Counter OrderedDict defaultdict deque",
    "copyreg": "_reconstructor",
    "datetime": "date datetime time timedelta timezone",
}
_PYTHON2_NAMES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "long": "int",
    "unicode": "str",
    "xrange": "range",
}
_ARRAY_CLASSES = {"ndarray": np.ndarray, "matrix": np.matrix, "recarray": np.recarray}
_NUMPY_MAKERS = {
    "_frombuffer": "numpy._core.numeric:_frombuffer",
    "_reconstruct": "numpy._core.multiarray:_reconstruct",
    "dtype": "numpy:dtype",
    "record": "numpy:record",
    "scalar": "numpy._core.multiarray:scalar",
}
_SPARSE_CLASS = re.compile("(bsr|coo|csc|csr|dia|dok|lil)_(matrix|array)")
# The flags that say that a dtype holds references, and is pickled as a list of them.
_OBJECT_FLAGS = 0b1111


class Refused(pickle.UnpicklingError):
    pass


def _allowed(module: str, name: str) -> Any:
    """Only a package's name counts, because its classes have moved between its modules."""
    package, plain = (_PYTHON2_NAMES.get(word, word) for word in (module.partition(".")[0], name))
    if (module, name) == ("_codecs", "encode"):
        return str.encode
    if plain in _PLAIN.get(package, "").split():
        return pkgutil.resolve_name(f"{package}:{plain}")
    if package == "numpy" and name in _ARRAY_CLASSES.keys() | _NUMPY_MAKERS.keys():
        return _ARRAY_CLASSES.get(name) or pkgutil.resolve_name(_NUMPY_MAKERS[name])
    if package == "scipy" and _SPARSE_CLASS.fullmatch(name):
        return pkgutil.resolve_name(f"scipy.sparse:{name}")
    return None


def _refuse(module: str, name: str) -> NoReturn:
    raise Refused(f"its pickle needs {module}.{name}")


class _StandIn:
    def __init__(self, *arguments: Any) -> None:
        # A dtype that has been used may not change any more.
        _with_dtypes([argument for argument in arguments if isinstance(argument, _DType)])

    def _ignore(self, *arguments: Any) -> None:
        pass

    append = extend = __setitem__ = _ignore

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):
            raise Refused("its pickle overwrites an array")


class _DType:
    def __init__(self, *arguments: Any) -> None:
        self.real, self.is_final = np.dtype(*_with_dtypes(arguments)), False

    def __setstate__(self, state: Any) -> None:
        state = _with_dtypes(state)
        if self.is_final:
            raise Refused("its pickle alters a dtype")
        self.real.__setstate__(state)
        self.is_final, sound = True, descr_to_dtype(dtype_to_descr(self.real))
        is_forged = (self.real.flags ^ sound.flags) & _OBJECT_FLAGS and (
            self.real.hasobject or sound.hasobject
        )
        if is_forged or self.real.itemsize != sound.itemsize:
            raise Refused("its pickle forges a dtype")


def _with_dtypes(value: Any) -> Any:
    if isinstance(value, _DType):
        value.is_final = True
        return value.real
    if isinstance(value, (tuple, list)):
        return type(value)(map(_with_dtypes, value))
    if isinstance(value, dict):
        return {key: _with_dtypes(item) for key, item in value.items()}
    return value


class _Array(_StandIn):
    _is_filled = False

    def __setstate__(self, state: Any) -> None:
        shape, dtype, _, content = state[-4:]
        if self._is_filled or (_with_dtypes(dtype).hasobject and len(content) != math.prod(shape)):
            raise Refused("its pickle forges an array")
        self._is_filled = True


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], encoding: str, also: Finder) -> None:
        super().__init__(file, encoding=encoding)
        self._also = also

    def find_class(self, module: str, name: str) -> Any:
        return _allowed(module, name) or self._also(module, name)


class _Rehearsal(_Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (found := _allowed(module, name)) is None:
            self._also(module, name)
            return _StandIn
        # These can be parts of a dtype.
        if found in (np.record, str.encode):
            return found
        # An array's class may be named and not called, since its constructor takes raw memory.
        return (
            None if name in _ARRAY_CLASSES else {"dtype": _DType, "_reconstruct": _Array}.get(name, _StandIn)
        )


def load_data(file: IO[bytes], encoding: str, also: Finder = _refuse) -> Any:
    """`also` finds any further classes that the pickle names, or refuses them."""
    start = file.tell()
    _Rehearsal(file, encoding, also).load()
    file.seek(start)
    return _Unpickler(file, encoding, also).load()
