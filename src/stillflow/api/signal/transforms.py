"""Fourier and cosine transforms."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.math.casts import cast
from stillflow.base import dtypes, shapes
from stillflow.base.arguments import not_supported
from stillflow.base.named import named
from stillflow.graph.basics import rank_of, shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import emit, raw
from stillflow.graph.inference import constant_value
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor
from stillflow.ops.signal.fourier import pad_last_axes


def _complex_transform(op_type: str) -> Callable[..., Tensor]:
    @named(op_type.lower())
    def transform(input: Any, name: str | None = None) -> Tensor:
        return emit(op_type, input, name=name)

    return transform


def _long_enough(x: Tensor, sizes: Tensor, rank: int) -> Tensor:
    wanted = constant_value(sizes)
    present = constant_value(shape_of(x)[-rank:])
    if wanted is not None and present is not None and (present >= wanted).all():
        return x
    padded = pad_last_axes(x, sizes, rank)
    if x.static_shape is not None:
        padded.set_shape(x.static_shape[:-rank] + (None,) * rank)
    return padded


def _real_transform(op_type: str, rank: int) -> Callable[..., Tensor]:
    inverse = op_type.startswith("I")
    # The last axis of a spectrum holds only one half of it.
    last = np.eye(rank, dtype=np.int32)[-1]

    @named("irfft" if inverse else "rfft")  # for every rank, as in 1.15
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, dtypes.complex64 if inverse else dtypes.float32)
            shapes.with_rank_at_least(x.static_shape, rank)
            if fft_length is None:
                sizes = shape_of(x)[-rank:]
                lengths = raw.Maximum(sizes + last * (sizes - 2), 0) if inverse else sizes
            else:
                lengths = convert_to_tensor(fft_length, dtypes.int32)
                shapes.merge(lengths.static_shape, (rank,))
                x = _long_enough(x, lengths // (last + 1) + last if inverse else lengths, rank)
            return emit(op_type, x, lengths, name=scope)

    return transform


fft, fft2d, fft3d = map(_complex_transform, ("FFT", "FFT2D", "FFT3D"))
ifft, ifft2d, ifft3d = map(_complex_transform, ("IFFT", "IFFT2D", "IFFT3D"))
rfft, rfft2d, rfft3d = map(_real_transform, ("RFFT", "RFFT2D", "RFFT3D"), (1, 2, 3))
irfft, irfft2d, irfft3d = map(_real_transform, ("IRFFT", "IRFFT2D", "IRFFT3D"), (1, 2, 3))


def _shifted(x: Any, axes: Any, direction: int, scope: name_scope) -> Tensor:
    with scope:
        x = convert_to_tensor(x)
        axes = raw.Range(0, rank_of(x), 1) if axes is None else raw.Reshape(axes, [-1]) % rank_of(x)
        return raw.Roll(x, direction * (raw.GatherV2(shape_of(x), axes, 0) // 2), axes)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    return _shifted(x, axes, 1, name_scope(name, "fftshift", [x]))


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    return _shifted(x, axes, -1, name_scope(name, "ifftshift", [x]))


def _check_cosine_arguments(kind: int, n: Any, axis: int, norm: str | None) -> None:
    if axis != -1:
        not_supported("A cosine transform along an axis other than -1")
    if n is not None and n < 1:
        raise ValueError("n should be a positive integer or None")
    if kind not in (1, 2, 3):
        raise ValueError("Only Types I, II and III (I)DCT are supported.")
    if norm not in (None, "ortho") or (kind == 1 and norm):
        raise ValueError(f"Normalization {norm!r} is unknown for the Type-{kind} DCT.")


def _cosine_transform(x: Tensor, kind: int, orthonormal: bool) -> Tensor:
    count = shape_of(x)[-1]
    if kind == 1:
        return raw.Real(rfft(raw.ConcatV2([x, x[..., -2:0:-1]], -1)))
    size = cast(count, dtypes.float32)
    positions = raw.Range(0.0, size, 1.0)
    half_step = raw.Exp(raw.Complex(0.0, positions * (math.pi / 2) / size))
    scale = raw.Rsqrt(size * (2 + 2 * cast(raw.Equal(positions, 0), dtypes.float32))) if orthonormal else 1.0
    if kind == 2:
        return 2 * scale * raw.Real(rfft(x, [2 * count])[..., :count] * raw.Conj(half_step))
    if orthonormal:
        x *= scale * (1 + cast(raw.Equal(positions, 0), dtypes.float32))
    return 2 * size * irfft(cast(x, dtypes.complex64) * half_step, [2 * count])[..., :count]


def dct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    _check_cosine_arguments(type, n, axis, norm)
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input, dtypes.float32)
        shape = x.shape if n is None else x.shape[:-1].concatenate([n])
        if n is not None:
            x = pad_last_axes(x[..., :n], [n], 1)
            x.set_shape(shape)
        if type == 1 and shapes.dim_at(x.static_shape, -1) in (0, 1):
            raise ValueError("Type-I DCT requires the dimension to be greater than one.")
        result = _cosine_transform(x, type, norm == "ortho")
        result.set_shape(shape)
        return result


def idct(
    input: Any,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse only up to a scale, unless `norm` is "ortho"."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
