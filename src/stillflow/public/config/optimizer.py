"""`tf.config.optimizer`."""

from stillflow.api.device_config import get_jit, set_jit
