"""`tf.contrib.predictor`."""

from stillflow.api.estimator.predictor import from_estimator, from_saved_model
