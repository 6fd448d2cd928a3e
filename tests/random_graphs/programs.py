"""Whole programs: ordered updates of variables, a loss, its gradients, and some steps of training."""

import numpy as np

from tests.random_graphs.control import trip_count
from tests.random_graphs.expressions import Builder

STATE_SHAPE = (3, 2)
# The values of "n" and "m" in each run. Repeats earn a compile, and many lengths get loops padded.
SHORT = [(3, 2), (3, 2), (1, 4)]
LONG = [(3, 2)] * 4 + [(1, 2), (2, 2), (4, 2), (5, 2), (6, 2), (2, 2), (7, 2), (3, 2)]


def _update(b, variable):
    tf = b.tf
    if b.chance(0.6):
        return b.pick([tf.assign, tf.assign_add, tf.assign_sub])(variable, b.value(STATE_SHAPE) / 2)
    rows = b.pick([1, "n"])
    scatter = b.pick([tf.scatter_add, tf.scatter_sub, tf.scatter_max])
    return scatter(variable, b.indices((rows,), STATE_SHAPE[0]), b.value((rows, STATE_SHAPE[1])) / 2)


def _statements(b, state, digest, depth):
    """Reads and writes of `state`, each after the last. Gives a number that depends on every read."""
    tf = b.tf

    def nested(digest, step=None):
        with b.scope((digest, ()), is_loop=step is not None, step=step):
            return _statements(b, state, tf.identity(digest), depth - 1)

    def body(step, digest):
        digest = nested(digest, step)
        with tf.control_dependencies([digest]):
            return step + 1, digest

    for _ in range(b.random.randint(1, 4)):
        kind, variable = b.random.randint(6 if depth else 4), b.pick(state)
        with tf.control_dependencies([digest]):
            if kind < 2:
                with tf.control_dependencies([_update(b, variable)]):
                    digest = tf.identity(digest)
            elif kind < 4:
                read = tf.stop_gradient(tf.sin(variable.read_value()))
                b.visible.append((read, STATE_SHAPE))
                digest = tf.sin(digest + tf.reduce_sum(read * b.numbers(STATE_SHAPE)))
        if kind == 4:
            digest = tf.cond(b.predicate(), lambda x=digest: nested(x), lambda x=digest: nested(x))
        elif kind == 5:
            count = trip_count(b)
            with tf.control_dependencies([digest]):
                digest = tf.while_loop(lambda step, _, n=count: step < n, body, [0, digest], None, 1)[1]
    return digest


def _build(b, awaited):
    """What to fetch in a run that changes no weight, and the step that trains them."""
    tf = b.tf
    fetches = {}
    if b.chance(0.35):
        b.depth = 1
        state = [b.variable(STATE_SHAPE, trainable=False) for _ in range(2)]
        fetches["digest"] = _statements(b, state, tf.constant(0, b.dtype), depth=2)
        b.visible = [(tf.stop_gradient(x), shape) for x, shape in b.visible]
    b.depth = b.pick([1, 2] if fetches else [2, 2, 3])
    outputs = [b.value(b.shape()) for _ in range(2)]
    loss = tf.reduce_sum(tf.sin(outputs[0] + 1)) + tf.reduce_mean(outputs[1] ** 2)
    with tf.control_dependencies(awaited(loss, *outputs)):
        gradients = tf.gradients(loss, b.weights + [x for x, _ in b.inputs])
    # Adding zero takes a copy: a fetched alias of a variable would race with its update.
    fetches["outputs"] = [x + 0 for x in outputs]
    fetches["gradients"] = [[] if x is None else tf.convert_to_tensor(x) + 0 for x in gradients]
    pairs = [pair for pair in zip(gradients, b.weights) if pair[0] is not None]
    optimizer = b.pick(
        [
            tf.train.GradientDescentOptimizer(0.0625),
            tf.train.MomentumOptimizer(0.0625, 0.5),
            tf.train.AdagradOptimizer(0.0625),
            tf.train.AdamOptimizer(0.0625, 0.5, 0.75, epsilon=0.125),
        ]
    )
    with tf.control_dependencies(tf.nest.flatten(fetches)):
        return fetches, optimizer.apply_gradients(pairs) if pairs and b.chance(0.7) else tf.no_op()


def build(tf, seed):
    """Builds program `seed`, with its parts in collections. Gives the layout of its fetches, and its data."""
    b = Builder(tf, seed)
    fetches, step = _build(b, lambda loss, *outputs: [[], [], [loss], outputs][seed % 4])
    for key, items in {"feeds": b.feeds, "fetches": tf.nest.flatten(fetches), "step": [step]}.items():
        tf.get_collection_ref(key).extend(items)
    return fetches, list(b.feeds.values())


def observe(tf, seed, schedule=SHORT, config=None, meta_graph=None):
    """What program `seed` fetches in each run, with the variables after it.

    `meta_graph` is the same program as someone else built it, and is run in its place.
    """
    with tf.Graph().as_default() as graph:
        layout, draws = build(tf, seed)
    if meta_graph is not None:
        with tf.Graph().as_default() as graph:
            tf.train.import_meta_graph(meta_graph)
    with tf.Session(graph=graph, config=config) as sess:
        fetches = tf.nest.pack_sequence_as(layout, tf.get_collection("fetches"))
        random, seen = np.random.RandomState(seed), []
        sess.run(tf.global_variables_initializer())
        for n, m in schedule:
            feeds = {x: draw(random, {"n": n, "m": m}) for x, draw in zip(tf.get_collection("feeds"), draws)}
            seen.append(sess.run([fetches, tf.get_collection("step")], feeds)[0])
            seen[-1]["variables"] = sess.run(tf.global_variables())
    return seen


def disagreement(ours, theirs):
    """Where two observations first differ, or None."""
    for run, (mine, wanted) in enumerate(zip(ours, theirs)):
        for key in sorted(wanted, reverse=True):
            pairs = [(mine[key], wanted[key])] if key == "digest" else zip(mine[key], wanted[key])
            for index, (x, y) in enumerate((np.asarray(x), np.asarray(y)) for x, y in pairs):
                tolerance = 2e-3 if y.dtype == "float32" else 1e-7
                if (x.dtype, x.shape) != (y.dtype, y.shape) or not np.allclose(x, y, tolerance, tolerance):
                    return f"run {run}, {key}[{index}]: {x.tolist()}, not {y.tolist()}"
    return None
