"""`tf.summary`: the nodes that make summaries, and the writer that stores them."""
