"""`tensorflow.python.ops.parsing_ops`."""

from stillflow.api.parsing.decoding import decode_raw
