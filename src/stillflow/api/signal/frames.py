"""Short-time analysis: frames, windows, the short-time Fourier transform and mel features."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.math.casts import cast
from stillflow.api.signal.transforms import dct, irfft, rfft
from stillflow.api.static import known
from stillflow.base import dtypes, shapes
from stillflow.graph.basics import rank_of, shape_of
from stillflow.graph.convert import convert_to_tensor, is_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor
from stillflow.ops.signal.fourier import pad_last_axes


def _raised_cosine(length: Any, periodic: Any, dtype: Any, offset: float) -> Tensor:
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"dtype must be a floating point type. Found {dtype}")
    length = convert_to_tensor(length, dtypes.int32, "window_length")
    shapes.with_rank(length.static_shape, 0)
    # Only a window of even length is made periodic, and one of a single sample is 1.
    period = length - 1 + cast(periodic, dtypes.int32) * (1 - length % 2)
    turns = cast(raw.Range(0, length, 1), dtype) / cast(raw.Maximum(period, 1), dtype)
    turns += cast(raw.Equal(length, 1), dtype) / 2
    return offset - (1 - offset) * raw.Cos(2 * math.pi * turns)


def hann_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    with name_scope(name, "hann_window", [window_length]):
        return _raised_cosine(window_length, periodic, dtype, 0.5)


def hamming_window(
    window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    with name_scope(name, "hamming_window", [window_length]):
        return _raised_cosine(window_length, periodic, dtype, 0.54)


def _positions(count: Any, length: Any, step: Any) -> Tensor:
    """Where in the signal each sample of each frame is."""
    return raw.Range(0, count, 1)[:, None] * step + raw.Range(0, length, 1)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: Any = -1,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "frame", [signal, frame_length, frame_step]):
        signal = convert_to_tensor(signal, name="signal")
        shapes.with_rank_at_least(signal.static_shape, 1)
        axis = known(axis % rank_of(signal))
        samples = shape_of(signal)[axis]
        if pad_end:
            count = -(-samples // frame_step)
            missing = raw.Maximum((count - 1) * frame_step + frame_length - samples, 0)
            border = raw.Pad([[0, missing]], [[axis, rank_of(signal) - axis - 1], [0, 0]])
            source = raw.PadV2(signal, border, pad_value)
        else:
            count, source = raw.Maximum((samples - frame_length) // frame_step + 1, 0), signal
        frames = raw.GatherV2(source, _positions(count, frame_length, frame_step), axis)
        if not is_tensor(axis):
            frames.set_shape(
                signal.shape[:axis].concatenate([None, None]).concatenate(signal.shape[axis + 1 :])
            )
        return frames


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        signal = convert_to_tensor(signal, name="signal")
        shapes.with_rank_at_least(signal.static_shape, 2)
        if not convert_to_tensor(frame_step).dtype.is_integer:
            raise ValueError(f"frame_step must be an integer. Got {frame_step!r}")
        shape, step = shape_of(signal), cast(frame_step, dtypes.int32)
        count, length = shape[-2], shape[-1]
        total = (count - 1) * step + length
        by_sample = raw.Transpose(raw.Reshape(signal, [raw.Prod(shape[:-2], 0), count, length]), [1, 2, 0])
        sums = raw.UnsortedSegmentSum(by_sample, _positions(count, length, step), total)
        return raw.Reshape(raw.Transpose(sums, [1, 0]), raw.ConcatV2([shape[:-2], [total]], 0))


def _fft_length(fft_length: Any, frame_length: Any) -> Any:
    """By default, the smallest power of two that holds a frame."""
    if fft_length is not None:
        return fft_length
    powers = convert_to_tensor(1 << np.arange(31), dtypes.int32)
    return known(powers[raw.Sum(cast(powers < frame_length, dtypes.int32), 0)])


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(frames, [_fft_length(fft_length, frame_length)])


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "inverse_stft", [stfts]):
        whole = irfft(stfts, [_fft_length(fft_length, frame_length)])
        frames = pad_last_axes(whole[..., :frame_length], [frame_length], 1)
        frames.set_shape(whole.shape[:-1].concatenate([None]))
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Callable[..., Tensor] = hann_window, name: str | None = None
) -> Callable[..., Tensor]:
    """The window with which `inverse_stft` undoes `stft`."""

    def window_fn(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_step, frame_length]):
            window = forward_window_fn(frame_length, dtype=dtype)
            phases = raw.Range(0, frame_length, 1) % frame_step
            return window / raw.GatherV2(
                raw.UnsortedSegmentSum(raw.Square(window), phases, frame_step), phases, 0
            )

    return window_fn


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    rate, dtype = known(sample_rate), dtypes.as_dtype(dtype)
    if num_mel_bins <= 0 or not dtype.is_floating:
        raise ValueError(f"num_mel_bins must be positive and dtype a float. Got: {num_mel_bins} and {dtype}")
    if not is_tensor(bins := known(num_spectrogram_bins)) and bins <= 0:
        raise ValueError(f"num_spectrogram_bins must be positive. Got: {bins}")
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= (math.inf if is_tensor(rate) else rate / 2):
        raise ValueError(
            "lower_edge_hertz and upper_edge_hertz must ascend from 0 to at most half of sample_rate. "
            f"Got: {lower_edge_hertz}, {upper_edge_hertz} and {sample_rate}"
        )
    with name_scope(name, "linear_to_mel_weight_matrix", [num_spectrogram_bins]) as scope:
        hertz = raw.LinSpace(cast(0, dtypes.float64), cast(rate, dtypes.float64) / 2, num_spectrogram_bins)
        low, high = (math.log1p(edge / 700) for edge in (lower_edge_hertz, upper_edge_hertz))
        steps = (raw.Log1p(hertz / 700) - low) * (int(num_mel_bins + 1) / (high - low))
        triangles = 1 - raw.Abs(steps[:, None] - np.arange(1.0, int(num_mel_bins + 1)))
        return raw.Identity(cast(raw.Maximum(triangles, 0), dtype), name=scope)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        logs = convert_to_tensor(log_mel_spectrograms, dtypes.float32)
        if logs.static_shape and logs.static_shape[-1] == 0:
            raise ValueError(f"num_mel_bins must be positive. Got: {logs}")
        return dct(logs) * raw.Rsqrt(2 * cast(shape_of(logs)[-1], dtypes.float32))
