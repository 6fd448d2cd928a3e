"""Fourier and cosine transforms, short-time analysis and the audio ops."""

import struct

from tests.cases._composite import composite_rows
from tests.harness import Cases, normal, raised, uniform

cases = Cases()
op, composite = cases.op, composite_rows(cases)
REAL, CUBE, SOUND = normal(2, 6), normal(2, 3, 5), normal(2, 21)
COMPLEX = (normal(2, 2, 3) + 1j * normal(2, 2, 3, seed=1)).astype("complex64")


def _parts(tf, x):
    return [tf.real(x), tf.imag(x)] if x.dtype.is_complex else x


def _call(name, *arguments, **options):
    return lambda tf, x: _parts(tf, getattr(tf.signal, name)(x, *arguments, **options))


for name in ("fft", "ifft", "fft2d", "ifft2d", "fft3d", "ifft3d"):
    op(name, _call(name), COMPLEX, grad=1)
op("fft_double", _call("fft"), COMPLEX.astype("complex128"), tolerance=1e-6)
op("fft2d_of_a_vector", _call("fft2d"), COMPLEX[0, 0])
composite("rfft", _call("rfft"), REAL, grad=1)
composite("rfft_padded", _call("rfft", [9]), REAL, grad=1)
composite("rfft_cropped", _call("rfft", [4]), REAL)
composite("rfft2d", _call("rfft2d"), CUBE, grad=1)
composite("rfft3d", _call("rfft3d", [2, 4, 4]), CUBE)
composite(
    "irfft",
    lambda tf, x: [tf.signal.irfft(x), tf.signal.irfft(x, [5]), tf.signal.irfft(x, [8])],
    COMPLEX,
    shaped=True,
    grad=1,
)
composite("irfft2d", _call("irfft2d"), COMPLEX, shaped=True, grad=1)
composite("irfft3d", _call("irfft3d"), COMPLEX, shaped=True)
composite("rfft_of_nothing", _call("rfft"), normal(0, 4))
composite("dct_1", _call("dct", 1), REAL, grad=1)
for kind in (2, 3):
    for norm in (None, "ortho"):
        composite(f"dct_{kind}_{norm}", _call("dct", kind, norm=norm), REAL, grad=1)
composite("idct_resized", lambda tf, x: [tf.signal.idct(x, n=n) for n in (4, 7)], REAL, shaped=True)
composite("frame", lambda tf, x: [tf.signal.frame(x, 4, 3), tf.signal.frame(x, 4, 5, True, 7)], REAL, grad=1)
composite("frame_inner_axis", _call("frame", 2, 1, axis=1), CUBE)
composite("frame_too_short", _call("frame", 9, 2), REAL)
composite("overlap_and_add", lambda tf, x: [tf.signal.overlap_and_add(x, n) for n in (2, 5)], CUBE, grad=1)
composite("stft", _call("stft", 6, 5), SOUND, grad=1)
composite("stft_padded", _call("stft", 8, 9, 10, None, True), SOUND, grad=1)
composite("inverse_stft", lambda tf, x: [tf.signal.inverse_stft(x, n, 2, 4) for n in (3, 6)], COMPLEX, grad=1)
composite("mfccs", _call("mfccs_from_log_mel_spectrograms"), REAL)


@cases.probe
def windows(tf):
    functions = tf.signal.hann_window, tf.contrib.signal.hamming_window
    found = [window(n, periodic) for window in functions for n in (1, 4, 5) for periodic in (True, False)]
    found.append(tf.signal.inverse_stft_window_fn(3)(8, tf.float32))
    return [x.shape.as_list() for x in found], tf.Session().run(found)


@cases.probe
def shifts(tf):
    x = tf.constant(CUBE)
    return tf.Session().run([tf.signal.fftshift(x), tf.signal.ifftshift(x, 2), tf.signal.fftshift(x, (0, 1))])


@cases.probe
def mel_matrix(tf):
    build = tf.signal.linear_to_mel_weight_matrix
    matrix = build(4, 9, 16000, 0.0, 7600.0)
    return (
        matrix.name,
        matrix.shape.as_list(),
        tf.Session().run(matrix),
        raised(build, upper_edge_hertz=5000.0),
    )


def _spectrogram(tf, x, window, squared=False):
    return tf.raw_ops.AudioSpectrogram(input=x, window_size=window, stride=5, magnitude_squared=squared)


op("spectrogram", lambda tf, x: [_spectrogram(tf, x, 6), _spectrogram(tf, x, 8, True)], SOUND.T[:, :1])
op(
    "mfcc",
    lambda tf, x: tf.raw_ops.Mfcc(spectrogram=x, sample_rate=16000),
    uniform(1, 1, 257),
    tolerance=1e-4,
)
op(
    "mfcc_with_empty_bands",
    lambda tf, x: tf.raw_ops.Mfcc(
        spectrogram=x,
        sample_rate=8000,
        lower_frequency_limit=700,
        upper_frequency_limit=3100,
        filterbank_channel_count=9,
        dct_coefficient_count=4,
    ),
    uniform(2, 2, 9),
)


def _wav(samples, bits=16, extra=b""):
    layout = struct.pack("<IHHIIHH", 16, 1, 2, 8000, 2000 * bits, bits // 4, bits)
    body = b"WAVEfmt " + layout + extra + b"data" + struct.pack("<I", len(samples)) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


@cases.probe
def wav_files(tf):
    samples, run = struct.pack("<6h", 0, 1, -32768, 32767, 500, -7), tf.Session().run
    decode = tf.audio.decode_wav
    good = [
        decode(_wav(samples)),
        decode(_wav(samples, extra=b"LIST\2\0\0\0ab"), 3, 5),
        decode(_wav(samples), 1, 2),
    ]
    bad = [raised(run, decode(data)) for data in (b"", b"ID3 and more", _wav(samples, 8), _wav(samples)[:-3])]
    encoded = tf.audio.encode_wav([[0.5, -1.2], [0.99999, 1e-4]], 44100)
    return run(good), good[1].audio.shape.as_list(), bad, run(encoded)


@cases.probe(compiled=False)
def mel_weights_without_bins(tf):
    weights, coefficients = tf.signal.linear_to_mel_weight_matrix, tf.signal.mfccs_from_log_mel_spectrograms
    return raised(weights, num_spectrogram_bins=0), raised(coefficients, tf.ones([2, 0]))
