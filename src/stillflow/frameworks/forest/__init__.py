"""`tf.contrib.tensor_forest`: extremely randomized trees that grow as batches come."""
