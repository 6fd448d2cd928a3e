"""`tf.contrib.compiler.jit`."""

from stillflow.api.framework_extras import jit_scope as experimental_jit_scope
