"""`tf.nn`."""

from stillflow.api.array.blocks import depth_to_space, space_to_batch, space_to_depth
from stillflow.api.early import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from stillflow.api.embedding import embedding_lookup
from stillflow.api.later import gelu, silu
from stillflow.api.math.elementwise import sigmoid, tanh
from stillflow.api.nn.activations import (
    bias_add,
    crelu,
    dropout,
    elu,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    relu_layer,
    selu,
    softmax,
    softplus,
    softsign,
    swish,
    xw_plus_b,
)
from stillflow.api.nn.atrous import with_space_to_batch
from stillflow.api.nn.convolution import (
    atrous_conv2d,
    conv1d,
    conv2d,
    conv3d,
    convolution,
    depthwise_conv2d,
    depthwise_conv2d_native,
    separable_conv2d,
)
from stillflow.api.nn.losses import (
    compute_average_loss,
    l2_loss,
    log_poisson_loss,
    scale_regularization_loss,
    softmax_cross_entropy_with_logits_v2,
    weighted_cross_entropy_with_logits,
)
from stillflow.api.nn.neighbourhoods import dilation2d, erosion2d
from stillflow.api.nn.normalization import (
    batch_norm_with_global_normalization,
    batch_normalization,
    fused_batch_norm,
    l2_normalize,
    local_response_normalization,
    moments,
    normalize_moments,
    sufficient_statistics,
    weighted_moments,
    zero_fraction,
)
from stillflow.api.nn.pooling import (
    avg_pool,
    avg_pool1d,
    avg_pool3d,
    avg_pool_v2,
    fractional_avg_pool,
    fractional_max_pool,
    max_pool,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_pool_v2,
    max_pool_with_argmax,
    pool,
)
from stillflow.api.nn.ranking import in_top_k, top_k
from stillflow.api.nn.sampling import (
    all_candidate_sampler,
    compute_accidental_hits,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    nce_loss,
    sampled_softmax_loss,
    uniform_candidate_sampler,
)
from stillflow.api.nn.transposed import (
    atrous_conv2d_transpose,
    conv1d_transpose,
    conv2d_backprop_filter,
    conv2d_backprop_input,
    conv2d_transpose,
    conv3d_backprop_filter,
    conv3d_transpose,
    conv_transpose,
    depthwise_conv2d_backprop_filter,
    depthwise_conv2d_backprop_input,
)
from stillflow.api.nn.transposed import conv2d_transpose as deconv2d
from stillflow.api.sparse.embedding import embedding_lookup_sparse, safe_embedding_lookup_sparse
from stillflow.frameworks.recurrent.bidirectional import bidirectional_dynamic_rnn, static_bidirectional_rnn
from stillflow.frameworks.recurrent.ctc import (
    collapse_repeated,
    ctc_beam_search_decoder,
    ctc_beam_search_decoder_v2,
    ctc_greedy_decoder,
    ctc_loss,
    ctc_loss_v2,
    ctc_unique_labels,
)
from stillflow.frameworks.recurrent.dynamic import dynamic_rnn, raw_rnn
from stillflow.frameworks.recurrent.unrolled import static_rnn, static_state_saving_rnn
from stillflow.public import _lazy

avg_pool2d = avg_pool
conv3d_backprop_filter_v2 = conv3d_backprop_filter
depthwise_conv2d_native_backprop_filter = depthwise_conv2d_backprop_filter
depthwise_conv2d_native_backprop_input = depthwise_conv2d_backprop_input
lrn = local_response_normalization

# Their names until 1.0.
bidirectional_rnn = static_bidirectional_rnn
rnn = static_rnn
state_saving_rnn = static_state_saving_rnn

__getattr__, __dir__ = _lazy.submodules(__name__)
