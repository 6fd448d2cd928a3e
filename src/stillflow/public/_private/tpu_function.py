"""`tensorflow.python.tpu.tpu_function`."""

from stillflow.frameworks.estimator.tpu import TpuContext, get_tpu_context
