"""`tf.estimator.inputs`."""

from stillflow.frameworks.estimator.inputs import numpy_input_fn, pandas_input_fn
