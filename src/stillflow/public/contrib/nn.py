"""`tf.contrib.nn`."""

from stillflow.api.nn.contrib import alpha_dropout, sampled_sparse_softmax_loss, scaled_softplus
from stillflow.api.nn.flipped_losses import (
    deprecated_flipped_sigmoid_cross_entropy_with_logits,
    deprecated_flipped_softmax_cross_entropy_with_logits,
    deprecated_flipped_sparse_softmax_cross_entropy_with_logits,
)
from stillflow.api.nn.ranking import nth_element
from stillflow.api.nn.transposed import conv1d_transpose
