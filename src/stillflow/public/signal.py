"""`tf.signal`."""

from stillflow.api.signal.frames import (
    frame,
    hamming_window,
    hann_window,
    inverse_stft,
    inverse_stft_window_fn,
    linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms,
    overlap_and_add,
    stft,
)
from stillflow.api.signal.transforms import fftshift, ifftshift
from stillflow.public.spectral import *
