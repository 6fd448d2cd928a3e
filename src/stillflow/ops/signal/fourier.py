"""Discrete Fourier transforms over the last one, two or three axes."""

from typing import Any

import numpy as np

from stillflow.base import denormals, dtypes, shapes
from stillflow.base.shapes import Shape
from stillflow.graph.basics import cast, rank_of, shape_of
from stillflow.graph.emit import emit, raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor

SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def _types(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in SUFFIXES.values()]


def _rank(op: Operation) -> int:
    return int(op.type[-2]) if op.type.endswith("D") else 1


def library(k: Kernel) -> Any:
    """SciPy's transforms keep single precision, and are the faster on the host."""
    return k.xp.fft if k.traced else denormals.scipy("fft")


def _complex_shape(s: ShapeQuery) -> Shape:
    return shapes.with_rank_at_least(s.shapes[0], _rank(s.op))


@kernel(*_types("FFT", "IFFT", "BatchFFT", "BatchIFFT"), shape=_complex_shape)
def _complex(k: Kernel, x: Array) -> Array:
    transform = library(k).ifftn if "IFFT" in k.op.type else library(k).fftn
    return transform(x, axes=range(-_rank(k.op), 0)) if x.size else x


def _real_shape(s: ShapeQuery) -> Shape:
    rank = _rank(s.op)
    shapes.merge(s.shapes[1], (rank,))
    *outer, last = shapes.with_rank(s.as_shape(1), rank)
    if last and s.op.type.startswith("RFFT"):
        last = last // 2 + 1
    shape = _complex_shape(s)
    return None if shape is None else (*shape[:-rank], *outer, last)


@kernel(*_types("RFFT", "IRFFT"), shape=_real_shape, static=["fft_length"])
def _real(k: Kernel, x: Array, fft_length: Array) -> Array:
    lengths, forward = fft_length.tolist(), k.op.type.startswith("RFFT")
    spectrum = [*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1]
    read, written = (lengths, spectrum) if forward else (spectrum, lengths)
    if not x.size or 0 in lengths:
        return np.zeros((*x.shape[: -len(lengths)], *written))
    if any(size < needed for size, needed in zip(x.shape[-len(lengths) :], read)):
        raise ValueError(f"The input's last dimensions must have lengths of at least {read}")
    return (library(k).rfftn if forward else library(k).irfftn)(x, lengths, range(-len(lengths), 0))


def pad_last_axes(x: Tensor, sizes: Any, rank: int) -> Tensor:
    """`x` with zeros added, to make its last `rank` axes at least as long as `sizes`."""
    missing = raw.Maximum(sizes - shape_of(x)[-rank:], 0)
    return raw.Pad(x, raw.Pad(missing[:, None], [[rank_of(x) - rank, 0], [1, 0]]))


def _count(op: Operation, x: Tensor, dtype: dtypes.DType) -> Tensor:
    """How many elements each transform of `x` takes in."""
    return cast(cast(raw.Prod(shape_of(x)[-_rank(op) :], 0), dtypes.float64), dtype)


@gradient(*_types("FFT", "IFFT"))
def _complex_gradient(op: Operation, grad: Tensor) -> list[Tensor]:
    count = _count(op, grad, grad.dtype)
    if op.type.startswith("FFT"):
        return [emit(f"I{op.type}", grad) * count]
    return [emit(op.type[1:], grad) / count]


def _to_input(op: Operation, grad: Tensor) -> list[Tensor | None]:
    """The part of the input that the transform left out has no gradient."""
    grad = pad_last_axes(grad, shape_of(op.inputs[0])[-_rank(op) :], _rank(op))
    grad.set_shape(op.inputs[0].static_shape)
    return [grad, None]


@gradient(*_types("RFFT"))
def _forward_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    whole = pad_last_axes(grad, op.inputs[1], _rank(op))
    return _to_input(op, raw.Real(emit(f"I{op.type[1:]}", whole)) * _count(op, whole, dtypes.float32))


@gradient(*_types("IRFFT"))
def _inverse_gradient(op: Operation, grad: Tensor) -> list[Tensor | None]:
    """Each bin also stands for its mirror image, unless it is its own."""
    length = op.inputs[1][-1]
    mirrored = raw.NotEqual(raw.Range(0, length // 2 + 1, 1) * 2 % length, 0)
    weights = (cast(mirrored, dtypes.float32) + 1) / _count(op, grad, dtypes.float32)
    return _to_input(op, emit(op.type[1:], grad, op.inputs[1]) * cast(weights, dtypes.complex64))
