"""`tf.xla.experimental`."""

from stillflow.api.xla import jit_scope
