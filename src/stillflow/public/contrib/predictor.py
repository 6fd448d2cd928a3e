"""`tf.contrib.predictor`."""

from stillflow.frameworks.estimator.predictor import from_estimator, from_saved_model
