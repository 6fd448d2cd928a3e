"""`tf.config.optimizer`."""

from stillflow.api.device_config import get_experimental_options, get_jit, set_experimental_options, set_jit
