"""`tf.contrib.losses`, which is also `slim.losses`."""

from stillflow.api.scores.contrib_losses import (
    absolute_difference,
    compute_weighted_loss,
    cosine_distance,
    hinge_loss,
    log_loss,
    mean_pairwise_squared_error,
    mean_squared_error,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)
from stillflow.api.scores.losses import add_loss, get_losses, get_regularization_losses, get_total_loss
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
