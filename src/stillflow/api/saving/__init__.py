"""`tf.train.Saver`, and the functions that find and read checkpoints."""
