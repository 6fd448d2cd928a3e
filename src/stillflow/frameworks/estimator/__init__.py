"""`tf.estimator`: training, evaluating and exporting a model that a function describes."""
