"""`tf.keras.backend`: TensorFlow's functions under Keras's names and defaults."""
