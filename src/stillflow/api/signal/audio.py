"""`tf.audio`, and the audio ops of `tf.contrib.framework`."""

from typing import Any, NamedTuple

from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    return DecodeWav(*raw.DecodeWav(**locals()))


def encode_wav(audio: Any, sample_rate: Any, name: str | None = None) -> Tensor:
    return raw.EncodeWav(audio, sample_rate, name=name)


def audio_spectrogram(
    input: Any, window_size: int, stride: int, magnitude_squared: bool = False, name: str | None = None
) -> Tensor:
    return raw.AudioSpectrogram(**locals())


def mfcc(
    spectrogram: Any,
    sample_rate: Any,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    return raw.Mfcc(**locals())
