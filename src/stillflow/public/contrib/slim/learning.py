"""`slim.learning`."""

from stillflow.api.loops.training import slim_train as train
from stillflow.api.loops.training import slim_train_step as train_step
from stillflow.frameworks.slim.train_ops import (
    add_gradients_summaries,
    clip_gradient_norms,
    multiply_gradients,
)
from stillflow.frameworks.slim.train_ops import create_slim_train_op as create_train_op
