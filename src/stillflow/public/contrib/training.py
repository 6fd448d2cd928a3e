"""`tf.contrib.training`."""

from stillflow.api.slim.train_ops import (
    add_gradients_summaries,
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    multiply_gradients,
)
from stillflow.api.train.cluster import GreedyLoadBalancingStrategy, byte_size_load_fn
from stillflow.api.train.hparams import HParams, parse_values
