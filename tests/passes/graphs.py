"""Small graphs, and ways to read the printed IR."""

import pytest

import stillflow as tf
from stillflow.native.registers import registers
from tests.harness import normal

needs_kernels = pytest.mark.skipif(registers() is None, reason="this CPU has no kernels of ours")


def fed(*shapes):
    feed = {tf.placeholder(tf.float32, shape): normal(*shape, seed=at) / 3 for at, shape in enumerate(shapes)}
    return list(feed), feed


def in_loops(text):
    return "\n".join(line for line in text.splitlines() if line.startswith("    "))


def recurrence(size=5, batch=4):
    """The states of `tanh(concat([input, state]) @ weight)`, the inputs and the weight, and a feed."""
    (x, weight), feed = fed([3, batch, 2], [2 + size, size])
    states = tf.scan(lambda h, row: tf.tanh(tf.concat([row, h], 1) @ weight), x, tf.zeros([batch, size]))
    return states, x, weight, feed
