"""The layer base classes, and the layers that `tf.layers`, Keras and slim share."""
