"""The CTC loss of padded labels: the forward algorithm, as a loop of the graph.

An alignment walks through the states blank, label, blank, ..., label, blank.
"""

import math

import numpy as np

from stillflow.api.array.creation import zeros_like
from stillflow.api.array.gather import gather
from stillflow.api.array.joining import stack
from stillflow.api.array.masks import sequence_mask
from stillflow.api.array.ordering import transpose
from stillflow.api.array.padding import pad
from stillflow.api.array.searching import where_v2
from stillflow.api.array.shape import reshape, shape
from stillflow.api.math.logic import equal, not_equal
from stillflow.api.math.reductions import reduce_logsumexp, reduce_sum
from stillflow.api.math.sequences import range_
from stillflow.api.nn.activations import log_softmax
from stillflow.frameworks.recurrent.stepping import loop_over_time
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

# Stands for the logarithm of zero, and unlike -inf has a gradient.
_IMPOSSIBLE = -1e30
# TensorFlow lets an alignment end anywhere at this cost, so labels that do not fit have a finite loss.
_EARLY_END = math.log(1e-307)


def _states(labels: Tensor, counts: Tensor, blank: Tensor) -> Tensor:
    """Each state's class. Whatever pads the labels becomes a blank."""
    labels = where_v2(sequence_mask(counts, shape(labels)[1]), labels, blank)
    labels = pad(labels, [[0, 0], [0, 1]], constant_values=blank)
    return reshape(stack([zeros_like(labels) + blank, labels], 2), [shape(labels)[0], -1])


def dense_ctc_loss(labels: Tensor, logits: Tensor, counts: Tensor, lengths: Tensor, blank: Tensor) -> Tensor:
    """`logits` are [time, batch, classes]. `counts` are of the labels, and `lengths` of the time steps."""
    dtype = logits.dtype.base_dtype
    impossible, zero = np.array(_IMPOSSIBLE, dtype.numpy), np.zeros((), dtype.numpy)
    states = _states(labels, counts, blank)
    numbers = range_(shape(states)[1]) + zeros_like(states)
    by_class = transpose(log_softmax(logits), [1, 2, 0])
    emitted = transpose(gather(by_class, states, batch_dims=1), [2, 0, 1])
    may_skip = not_equal(states, pad(states, [[0, 0], [2, 0]])[:, :-2])

    def step(time: Tensor, emission: Tensor, reached: Tensor) -> tuple[list[Tensor], Tensor]:
        before = pad(reached, [[0, 0], [2, 0]], constant_values=impossible)
        ways = stack([reached, before[:, 1:-1], where_v2(may_skip, before[:, :-2], impossible)])
        following = raw.Select(time < lengths, reduce_logsumexp(ways, 0) + emission, reached)
        following.set_shape(reached.shape)
        return [], following

    start = where_v2(numbers > 0, impossible, zero)
    _, reached = loop_over_time(step, emitted, start, [])
    last = 2 * counts[:, None]
    unfinished = where_v2(numbers < last, reached + _EARLY_END, impossible)
    is_final = equal(numbers, last) | equal(numbers, last - 1)
    loss = -reduce_logsumexp(where_v2(is_final, reached, unfinished), 1)

    # This adds nothing to the loss. It gives the steps past each length TensorFlow's gradient, their softmax.
    is_padding = range_(shape(logits)[0])[:, None] >= lengths
    unused = reduce_sum(reduce_logsumexp(where_v2(is_padding[..., None], logits, zero), 2), 0)
    return loss + (unused - raw.StopGradient(unused))
