"""`tf.contrib.quantize`."""

from stillflow.frameworks.quantize.rewrites import (
    create_eval_graph,
    create_training_graph,
    experimental_create_eval_graph,
    experimental_create_training_graph,
)
