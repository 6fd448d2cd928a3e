"""The two-layer network of the MNIST tutorial, which early 1.x shipped beside `input_data`."""

from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.math.casts import to_int32
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.nn.activations import relu
from stillflow.api.nn.ranking import in_top_k
from stillflow.api.random import truncated_normal
from stillflow.api.scores.losses import sparse_softmax_cross_entropy
from stillflow.api.summary.nodes import scalar
from stillflow.api.train.descent import GradientDescentOptimizer
from stillflow.api.variables.variable import Variable
from stillflow.frameworks.datasets.mnist import IMAGE_PIXELS, NUM_CLASSES
from stillflow.frameworks.datasets.mnist import IMAGE_SIZE as IMAGE_SIZE
from stillflow.graph.naming import name_scope
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def inference(images: Any, hidden1_units: int, hidden2_units: int) -> Tensor:
    x, sizes = images, (IMAGE_PIXELS, hidden1_units, hidden2_units, NUM_CLASSES)
    for scope, inputs, outputs in zip(("hidden1", "hidden2", "softmax_linear"), sizes, sizes[1:]):
        with name_scope(scope):
            weights = Variable(truncated_normal([inputs, outputs], stddev=inputs**-0.5), name="weights")
            x = x @ weights + Variable(zeros([outputs]), name="biases")
            x = x if scope == "softmax_linear" else relu(x)
    return x


def loss(logits: Any, labels: Any) -> Tensor:
    return sparse_softmax_cross_entropy(labels, logits)


def training(loss: Tensor, learning_rate: Any) -> Operation:
    scalar("loss", loss)
    step = Variable(0, trainable=False, name="global_step")
    return GradientDescentOptimizer(learning_rate).minimize(loss, step)


def evaluation(logits: Any, labels: Any) -> Tensor:
    """How many are right."""
    return reduce_sum(to_int32(in_top_k(logits, labels, 1)))
