"""`tf.contrib.quantize`: training and evaluating a network as it will behave with few bits."""
