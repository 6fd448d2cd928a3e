"""`tf.estimator.inputs`."""

from stillflow.api.estimator.inputs import numpy_input_fn, pandas_input_fn
