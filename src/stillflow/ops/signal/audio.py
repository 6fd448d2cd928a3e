"""WAV files, and the spectrogram and cepstrum ops that speech models are frozen with."""

import functools

import numpy as np

from stillflow.base import shapes
from stillflow.base.errors import InvalidArgumentError
from stillflow.base.shapes import Shape
from stillflow.formats import wav
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.registry import kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.ops.signal.fourier import library

_SMALLEST_ENERGY = 1e-12


def _decoded_shapes(s: ShapeQuery) -> list[Shape]:
    shapes.with_rank(s.shapes[0], 0)
    wanted = s.attrs["desired_samples"], s.attrs["desired_channels"]
    if min(wanted) < -1:
        raise ValueError(f"desired_samples and desired_channels must be -1 or non-negative, got {wanted}")
    return [tuple(None if size == -1 else size for size in wanted), ()]


@kernel("DecodeWav", shape=_decoded_shapes)
def _decode(k: Kernel, contents: Array) -> list[Array]:
    """Missing samples are silence, and missing channels repeat the last."""
    try:
        clip, rate = wav.decode(contents.item())
    except ValueError as error:
        raise InvalidArgumentError.of(str(error), k.op) from None
    if (samples := k.attrs["desired_samples"]) != -1:
        clip = np.pad(clip[:samples], [(0, max(samples - len(clip), 0)), (0, 0)])
    if (channels := k.attrs["desired_channels"]) != -1:
        clip = clip.take(range(channels), axis=1, mode="clip")
    return [clip, np.int32(rate)]


def _encoded_shape(s: ShapeQuery) -> Shape:
    shapes.with_rank(s.shapes[0], 2)
    return shapes.with_rank(s.shapes[1], 0)


@kernel("EncodeWav", shape=_encoded_shape)
def _encode(k: Kernel, clip: Array, sample_rate: Array) -> Array:
    if sample_rate < 1 or not 0 < clip.shape[1] < 2**15:
        raise ValueError("sample_rate must be positive, and the audio must have a column for each channel")
    return np.array(wav.encode(clip, int(sample_rate)), object)


def _fft_length(window: int) -> int:
    return 1 << (window - 1).bit_length()


def _spectrogram_shape(s: ShapeQuery) -> Shape:
    samples, channels = shapes.with_rank(s.shapes[0], 2)
    window, stride = s.attrs["window_size"], s.attrs["stride"]
    if window < 2 or stride < 1:
        raise ValueError(f"window_size must be at least 2 and stride at least 1, got {window} and {stride}")
    frames = None if samples is None else max((samples - window) // stride + 1, 0)
    return channels, frames, _fft_length(window) // 2 + 1


@kernel("AudioSpectrogram", shape=_spectrogram_shape)
def _spectrogram(k: Kernel, clip: Array) -> Array:
    window = k.attrs["window_size"]
    starts = np.arange(0, len(clip) - window + 1, k.attrs["stride"])
    frames = clip.T[:, starts[:, None] + np.arange(window)] * np.hanning(window + 1)[:-1]
    spectra = library(k).rfft(frames, _fft_length(window))
    power = spectra.real**2 + spectra.imag**2
    return power if k.attrs["magnitude_squared"] else k.xp.sqrt(power)


def _mel_filters(hertz: np.ndarray, count: int, lowest: float, highest: float) -> np.ndarray:
    """Triangles of equal width on the mel scale: a column for each, and a row for each frequency."""
    low, high = np.log1p(np.array([lowest, highest]) / 700)
    steps = (np.log1p(hertz / 700) - low) / (high - low) * (count + 1)
    return np.maximum(1 - abs(steps[:, None] - np.arange(1, count + 1)), 0)


@functools.lru_cache(maxsize=16)
def _filter_bank(bins: int, rate: int, count: int, lowest: float, highest: float) -> np.ndarray:
    if bins < 2 or rate < 1 or not 0 <= lowest < highest:
        raise ValueError(
            "Mfcc needs two frequency bins, a positive sample rate and ascending frequency limits"
        )
    spacing = rate / 2 / (bins - 1)
    filters = _mel_filters(np.arange(bins) * spacing, count, lowest, highest)
    filters[: int(1.5 + lowest / spacing)] = 0
    return filters


def _cepstrum_shape(s: ShapeQuery) -> Shape:
    shapes.with_rank(s.shapes[1], 0)
    if not 0 < s.attrs["dct_coefficient_count"] <= s.attrs["filterbank_channel_count"]:
        raise ValueError("dct_coefficient_count must be between 1 and filterbank_channel_count")
    return *shapes.with_rank(s.shapes[0], 3)[:2], s.attrs["dct_coefficient_count"]


@kernel("Mfcc", shape=_cepstrum_shape, static=["sample_rate"])
def _cepstrum(k: Kernel, power: Array, sample_rate: Array) -> Array:
    count = k.attrs["filterbank_channel_count"]
    limits = k.attrs["lower_frequency_limit"], k.attrs["upper_frequency_limit"]
    energies = k.xp.sqrt(power.astype(np.float64)) @ _filter_bank(
        power.shape[2], int(sample_rate), count, *limits
    )
    cosines = np.cos(
        np.outer(np.arange(count) + 0.5, np.arange(k.attrs["dct_coefficient_count"])) * np.pi / count
    )
    return k.xp.log(k.xp.maximum(energies, _SMALLEST_ENERGY)) @ (cosines * np.sqrt(2 / count))
