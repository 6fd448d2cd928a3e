"""TensorFlow 2's signatures for `tf.compat.v2`. Each hands its work to the function that version 1 uses."""
