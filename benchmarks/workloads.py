"""Small models of the kinds that people train, written in the TensorFlow 1.x API alone.

Each takes the `tf` module, builds its graph and returns what a step fetches and the feeds to cycle through.
"""

import numpy as np

WORKLOADS = {}
RANDOM = np.random.RandomState(0)


def workload(build):
    WORKLOADS[build.__name__] = build
    return build


def fed(tf, feed, *shape):
    tensor = tf.placeholder(tf.float32, [None, *shape[1:]])
    feed[tensor] = RANDOM.standard_normal(shape).astype(np.float32)
    return tensor


def weights(tf, *shape):
    return tf.Variable(tf.truncated_normal(shape, stddev=np.prod(shape[:-1]) ** -0.5))


def dense(tf, x, width):
    return tf.matmul(x, weights(tf, int(x.shape[-1]), width)) + tf.Variable(tf.zeros([width]))


def convolved(tf, x, size, width, stride=1):
    return tf.nn.conv2d(x, weights(tf, size, size, int(x.shape[-1]), width), [1, stride, stride, 1], "SAME")


def normalized(tf, x):
    width = int(x.shape[-1])
    return tf.nn.fused_batch_norm(x, tf.Variable(tf.ones([width])), tf.Variable(tf.zeros([width])))[0]


def trained(tf, logits, batch):
    labels = RANDOM.randint(int(logits.shape[-1]), size=batch)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    return [loss, tf.train.AdamOptimizer().minimize(loss)]


@workload
def policy(tf):
    """One observation through a tiny network: the cost of a call."""
    feed = {}
    return tf.nn.softmax(dense(tf, tf.tanh(dense(tf, fed(tf, feed, 1, 8), 32)), 4)), [feed]


@workload
def perceptron(tf):
    feed = {}
    x = fed(tf, feed, 200, 600)
    for width in (400, 200):
        x = tf.nn.dropout(tf.nn.relu(dense(tf, x, width)), rate=0.2)
    return trained(tf, dense(tf, x, 20), 200), [feed]


@workload
def convnet(tf):
    feed = {}
    x = fed(tf, feed, 48, 32, 32, 3)
    for width in (24, 48, 96):
        x = tf.nn.max_pool(tf.nn.relu(convolved(tf, x, 3, width)), [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    return trained(tf, dense(tf, tf.reshape(x, [-1, 4 * 4 * 96]), 10), 48), [feed]


@workload
def residual(tf):
    feed = {}
    x = fed(tf, feed, 16, 64, 64, 3)
    for width in (32, 64, 128):
        x = convolved(tf, x, 3, width, stride=2)
        for _ in range(2):
            inner = convolved(tf, tf.nn.relu(normalized(tf, x)), 3, width)
            x += convolved(tf, tf.nn.relu(normalized(tf, inner)), 3, width)
    return trained(tf, dense(tf, tf.reduce_mean(x, [1, 2]), 10), 16), [feed]


def gated_recurrence(tf, lengths):
    batch, features, width = 24, 40, 96
    steps = tf.placeholder(tf.float32, [None, batch, features])
    gates, mixing = weights(tf, features + width, 2 * width), weights(tf, features + width, width)

    def advance(state, x):
        keep, reset = tf.split(tf.sigmoid(tf.matmul(tf.concat([x, state], 1), gates)), 2, 1)
        return keep * state + (1 - keep) * tf.tanh(tf.matmul(tf.concat([x, reset * state], 1), mixing))

    last = tf.scan(advance, steps, tf.zeros([batch, width]))[-1]
    feeds = [{steps: RANDOM.standard_normal((n, batch, features)).astype(np.float32)} for n in lengths]
    return trained(tf, dense(tf, last, 10), batch), feeds


@workload
def recurrent(tf):
    return gated_recurrence(tf, [60])


@workload
def ragged(tf):
    """The same network, with a new length on every step."""
    return gated_recurrence(tf, RANDOM.permutation(np.arange(20, 60)))


@workload
def attention(tf):
    feed, (batch, length, width, heads) = {}, (12, 96, 192, 6)
    x = tf.reshape(fed(tf, feed, batch, length, width), [-1, width])
    for _ in range(3):
        projected = tf.reshape(dense(tf, x, 3 * width), [batch, length, 3, heads, width // heads])
        query, key, value = tf.unstack(tf.transpose(projected, [2, 0, 3, 1, 4]))
        scores = tf.nn.softmax(tf.matmul(query, key, transpose_b=True) / (width // heads) ** 0.5)
        x += dense(tf, tf.reshape(tf.transpose(tf.matmul(scores, value), [0, 2, 1, 3]), [-1, width]), width)
        x += dense(tf, tf.nn.relu(dense(tf, tf.nn.l2_normalize(x, 1), 4 * width)), width)
    return trained(tf, dense(tf, x, 50), batch * length), [feed]


@workload
def embedding(tf):
    """A few rows of a large table change on each step."""
    words = tf.placeholder(tf.int32, [None, 2])
    vectors = tf.nn.embedding_lookup(tf.Variable(tf.random_uniform([300000, 48], -0.1, 0.1)), words)
    loss = tf.reduce_mean(tf.nn.softplus(-tf.reduce_sum(tf.reduce_prod(vectors, 1), 1)))
    feeds = [{words: RANDOM.randint(300000, size=(512, 2)).astype(np.int32)} for _ in range(8)]
    return [loss, tf.train.AdagradOptimizer(0.1).minimize(loss)], feeds
