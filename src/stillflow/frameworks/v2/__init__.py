"""The layers and columns of `tf.compat.v2`: version 1's, with other defaults or another order."""
