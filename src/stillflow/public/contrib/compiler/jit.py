"""`tf.contrib.compiler.jit`."""

from stillflow.api.xla import jit_scope as experimental_jit_scope
