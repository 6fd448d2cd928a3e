"""`tensorflow.python.ops.nn_ops`."""

from stillflow.api.extending.array_helpers import get_noise_shape as _get_noise_shape
from stillflow.api.nn.convolution import Convolution
from stillflow.api.nn.losses import softmax_cross_entropy_with_logits_v2
from stillflow.api.nn.pooling import avg_pool as avg_pool2d
