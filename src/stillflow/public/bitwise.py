"""`tf.bitwise`."""

from stillflow.api.math.bitwise import bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift
