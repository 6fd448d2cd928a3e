"""`tf.contrib.proto`."""

from stillflow.api.parsing.decoding import decode_proto, encode_proto
