"""`tf.contrib.framework`, `tf.contrib.layers`, and slim, which joins them."""
