"""WAV files of 16-bit samples, to and from floats in [-1, 1] with a column for each channel."""

import io
import struct
import wave

import numpy as np

from stillflow.formats.sniffing import describe

_FULL_SCALE = 32768
_CHUNK, _FORMAT = struct.Struct("<4sI"), struct.Struct("<HHI6xH")
_PCM, _EXTENSIBLE = 1, 0xFFFE


def _chunks(data: bytes) -> dict[bytes, tuple[int, int]]:
    """The start and stated size of each chunk."""
    found: dict[bytes, tuple[int, int]] = {}
    position = 12
    while position + _CHUNK.size <= len(data):
        kind, size = _CHUNK.unpack_from(data, position)
        position += _CHUNK.size
        found.setdefault(kind, (position, size))
        position += size + size % 2
    return found


def decode(data: bytes) -> tuple[np.ndarray, int]:
    """The samples and their rate. Raises ValueError with a reason."""
    if (data[:4], data[8:12]) != (b"RIFF", b"WAVE"):
        raise ValueError(f"Header mismatch: Expected RIFF and WAVE. {describe(data)}")
    chunks = _chunks(data)
    if b"data" not in chunks or chunks.get(b"fmt ", (len(data),))[0] + _FORMAT.size > len(data):
        raise ValueError("No data chunk found in WAV, or no format chunk: the file is truncated or damaged.")
    encoding, channels, rate, bits = _FORMAT.unpack_from(data, chunks[b"fmt "][0])
    if encoding not in (_PCM, _EXTENSIBLE) or bits != 16 or not channels:
        raise ValueError(
            f"Can only read 16-bit WAV files of PCM samples, but received {bits} bits in format {encoding} "
            f"with {channels} channels. Convert it: ffmpeg -i IN.wav -c:a pcm_s16le OUT.wav"
        )
    start, size = chunks[b"data"]
    if start + size > len(data):
        raise ValueError(
            f"Data too short: the WAV file is truncated, with {len(data) - start} of {size} sample bytes."
        )
    samples = np.frombuffer(data, "<i2", size // (2 * channels) * channels, start).reshape(-1, channels)
    return samples * np.float32(1 / _FULL_SCALE), rate


def encode(clip: np.ndarray, sample_rate: int) -> bytes:
    scaled = np.nan_to_num(clip.astype(np.float64)) * _FULL_SCALE
    rounded = np.trunc(scaled + np.copysign(0.5, scaled))
    samples = np.clip(rounded, -_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16)
    encoded = io.BytesIO()
    with wave.open(encoded, "wb") as file:
        file.setparams((clip.shape[1], samples.itemsize, sample_rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return encoded.getvalue()
