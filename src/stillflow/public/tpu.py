"""`tf.tpu`. What needs a real TPU says that it is not supported."""

from stillflow.frameworks.estimator.tpu import CrossShardOptimizer, bfloat16_scope
from stillflow.frameworks.estimator.tpu import no_tpu as initialize_system
from stillflow.frameworks.estimator.tpu import no_tpu as rewrite
from stillflow.frameworks.estimator.tpu import no_tpu as shutdown_system
