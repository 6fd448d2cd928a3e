"""`slim.learning`."""

from stillflow.api.slim.train_ops import add_gradients_summaries, clip_gradient_norms, multiply_gradients
from stillflow.api.slim.train_ops import create_slim_train_op as create_train_op
