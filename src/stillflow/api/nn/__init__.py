"""The functions of `tf.nn`."""
