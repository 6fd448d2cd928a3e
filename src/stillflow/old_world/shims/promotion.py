"""NumPy 1's type promotion, as the casts that make NumPy 2 arrive at the same type.

Among scalars, a Python number counted as an int64 or a float64. Beside an array of its own kind or a higher
one, any scalar counted by its value, and not by its type.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.old_world.shims.arrays import numba_type, ragged_operands

_CATEGORIES = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 2}
_PLAIN_TYPES: dict[type, type] = dict.fromkeys([float, np.float32, np.float64], float)
_NUMBERS = (int, float, complex, np.generic, np.ndarray)


def _smallest_type(scalar: np.ndarray, beside: np.dtype) -> np.dtype:
    smallest = np.min_scalar_type(scalar)
    if smallest.kind == "u" and beside.kind not in "ub" and scalar.item() < 1 << 8 * smallest.itemsize - 1:
        return np.dtype(f"i{smallest.itemsize}")
    return smallest


@functools.cache
def narrow_values(dtype: np.dtype, kind: type) -> tuple[float, float]:
    """The least and greatest scalars of type `kind` that leave an array's `dtype` as it is."""
    is_integer = kind is int or (issubclass(kind, np.integer) and kind is not np.timedelta64)
    if is_integer and dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    if dtype.kind == "f" and is_integer:
        return -1 << 4 * dtype.itemsize - 1, (1 << 4 * dtype.itemsize) - 1
    if dtype.kind == "f" and kind in _PLAIN_TYPES:
        # A little inside the limits that `min_scalar_type` goes by.
        most = {2: 6.4e4, 4: 3.3e38}.get(dtype.itemsize, math.inf)
        return -most, most
    return 1, 0


def promoted(*operands: Any) -> Sequence[Any]:
    """Anything but numbers and arrays of them is left as it is."""
    if len(operands) != 2:
        return _promoted(operands)
    # The usual pairs are settled at a tenth of the cost.
    first, second = operands
    array, other = operands if type(first) is np.ndarray and first.ndim else (second, first)
    if type(array) is np.ndarray and array.ndim:
        kind: Any = type(other)
        if other.ndim if kind is np.ndarray else kind is float and array.dtype.kind in "biu":
            return operands
        least, greatest = narrow_values(array.dtype, kind)
        if least <= greatest and least <= (number := _PLAIN_TYPES.get(kind, int)(other)) <= greatest:
            return (array, number) if array is first else (number, array)
    return _promoted(operands)


def _promoted(operands: Sequence[Any]) -> Sequence[Any]:
    if not all(isinstance(operand, _NUMBERS) for operand in operands):
        return operands
    values = list(map(np.asarray, operands))
    arrays, scalars = [x.dtype for x in values if x.ndim], [x for x in values if not x.ndim]
    if unknown := [x for x, value in zip(operands, values) if value.dtype.kind not in _CATEGORIES]:
        # An integer of over 64 bits left the arithmetic to Python.
        is_long = not arrays and all(isinstance(x, int) for x in unknown)
        return [scalar.astype(object) for scalar in scalars] if is_long else operands
    if arrays:
        common = functools.reduce(np.promote_types, arrays)
        if all(_CATEGORIES[scalar.dtype.kind] <= _CATEGORIES[common.kind] for scalar in scalars):
            for scalar in scalars:
                common = np.promote_types(common, _smallest_type(scalar, common))
            return [x if value.ndim else value.astype(common) for x, value in zip(operands, values)]
    return [x if isinstance(x, (np.ndarray, np.generic)) else value[()] for x, value in zip(operands, values)]


class _Ufunc:
    """Passes for the ufunc itself, whose methods it has."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc

    def __call__(self, x1: Any, x2: Any, /, *more: Any, **options: Any) -> Any:
        try:
            return self._ufunc(*promoted(x1, x2), *more, **options)
        except TypeError:
            # A uint64 and an int64 meet in float64, which has no bitwise operations.
            pass
        except ValueError as error:
            if "inhomogeneous" not in str(error):
                raise
            x1, x2 = ragged_operands([x1, x2])
        return self._ufunc(x1, x2, *more, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ufunc

    @property
    def _numba_type_(self) -> Any:
        return numba_type(self._ufunc)

    def __eq__(self, other: Any) -> bool:
        return self._ufunc is getattr(other, "_ufunc", other)

    def __hash__(self) -> int:
        return hash(self._ufunc)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self._ufunc,)

    def __repr__(self) -> str:
        return repr(self._ufunc)


class _Rounding(_Ufunc):
    """Integers came out as floats, which Python 2's `/` does not floor."""

    def __call__(self, x: Any, /, *more: Any, **options: Any) -> Any:  # type: ignore[override]
        result = self._ufunc(x, *more, **options)
        is_whole = getattr(getattr(result, "dtype", None), "kind", "O") in "biu"
        return result.astype(np.promote_types(result.dtype, np.float16)) if is_whole else result


ceil, floor, trunc = map(_Rounding, (np.ceil, np.floor, np.trunc))


def __getattr__(name: str) -> _Ufunc:
    """Any ufunc of two operands, under its own name."""
    if not isinstance(ufunc := vars(np).get(name), np.ufunc):
        raise AttributeError(name)
    return _Ufunc(ufunc)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *more: Any, **options: Any) -> Any:
    bounds = options.pop("min", a_min), options.pop("max", a_max)
    a, *cast = promoted(a, *(bound for bound in bounds if bound is not None))
    low, high = (None if bound is None else cast.pop(0) for bound in bounds)
    return np.clip(a, low, high, *more, **options)


def where(condition: Any, *choices: Any) -> Any:
    return np.where(condition, *promoted(*choices))


def _in_double(function: Any) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(a: Any, *arguments: Any, **options: Any) -> Any:
        a = np.asarray(a)
        return function(a.astype(np.result_type(a, np.float64), copy=False), *arguments, **options)

    return call


# Fourier transforms had no single precision.
fft, fft2, fftn, ifft, ifft2, ifftn = map(
    _in_double, (np.fft.fft, np.fft.fft2, np.fft.fftn, np.fft.ifft, np.fft.ifft2, np.fft.ifftn)
)
rfft, rfft2, rfftn, irfft, irfft2, irfftn = map(
    _in_double, (np.fft.rfft, np.fft.rfft2, np.fft.rfftn, np.fft.irfft, np.fft.irfft2, np.fft.irfftn)
)
