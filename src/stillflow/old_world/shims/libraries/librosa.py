"""librosa 0.5 to 0.7."""

import importlib.util
from typing import Any

import librosa
import numpy as np


def _resampler(res_type: str) -> str:
    """The Kaiser filters are resampy's, which librosa no longer installs. soxr's are of like quality."""
    is_missing = res_type.startswith("kaiser") and importlib.util.find_spec("resampy") is None
    return "soxr_hq" if is_missing else res_type


def load(path: Any, *, res_type: str = "kaiser_best", **options: Any) -> Any:
    return librosa.load(path, res_type=_resampler(res_type), **options)


def resample(y: Any, *, res_type: str = "kaiser_best", **options: Any) -> Any:
    return librosa.resample(y, res_type=_resampler(res_type), **options)


def write_wav(path: Any, y: Any, sr: int, norm: bool = False) -> None:
    from scipy.io import wavfile

    samples = librosa.util.normalize(y, axis=None) if norm and y.dtype.kind == "f" else y
    wavfile.write(path, sr, samples.T if samples.ndim > 1 and len(samples) == 2 else samples)


def logamplitude(
    S: Any, ref: Any = 1.0, amin: float = 1e-10, top_db: Any = 80.0, ref_power: Any = None
) -> Any:
    return librosa.power_to_db(S, ref=ref if ref_power is None else ref_power, amin=amin, top_db=top_db)


def rmse(
    y: Any = None, S: Any = None, frame_length: int = 2048, hop_length: int = 512, **options: Any
) -> Any:
    if S is not None:
        return np.sqrt(np.mean(np.abs(S) ** 2, axis=0, keepdims=True))
    options = {"frame_length": options.pop("n_fft", frame_length), "pad_mode": "reflect", **options}
    return librosa.feature.rms(y=y, hop_length=hop_length, **options)


def dct(n_filters: int, n_input: int) -> np.ndarray:
    """The first rows of the orthonormal cosine transform."""
    angles = np.outer(np.arange(n_filters), np.arange(n_input) + 0.5) * np.pi / n_input
    return np.cos(angles) * np.sqrt(np.where(np.arange(n_filters), 2, 1) / n_input)[:, None]
