"""`tf.xla.experimental`."""

from stillflow.api.framework_extras import jit_scope
