"""`tf.audio`."""

from stillflow.api.signal.audio import decode_wav, encode_wav
