"""The recurrent layers of `tf.keras`."""
