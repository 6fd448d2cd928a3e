import collections

import numpy as np

from tests.cases._variables import run
from tests.harness import Cases, integers, normal, raised, static_shape

cases = Cases()
X, W, ROWS = normal(2, 3), normal(3, 3) / 2, normal(4, 2, 3)
Pair = collections.namedtuple("Pair", "first second")


def row(name, build, *inputs, grad=1):
    cases.op(name, build, *inputs, grad=grad, same_graph=False)


def fixed(tf, x, like):
    """Loops need static shapes that stay the same."""
    x.set_shape(like.shape)
    return x


def failure(tf, fetches, feed=None):
    return raised(run, tf, fetches, feed)


def repeat(tf, count, step, start, **options):
    return tf.while_loop(lambda i, v: i < count, lambda i, v: [i + 1, step(i, v)], [0, start], **options)[1]


for taken in (False, True):
    cases.op(f"cond_{taken}", lambda tf, p, x: tf.cond(p, lambda: x * x, lambda: x), taken, X, grad=2)
    row(
        f"cond_one_sided_{taken}",
        lambda tf, p, x, w: tf.cond(p, lambda: x @ w, lambda: -x),
        taken,
        X,
        W,
        grad=2,
    )
    row(f"cond_shapes_{taken}", lambda tf, p, x: tf.cond(p, lambda: x[0], lambda: tf.sin(x)), taken, X)
    row(
        f"cond_sparse_gradient_{taken}",
        lambda tf, p, w: tf.cond(p, lambda: tf.gather(w, [2, 0, 2]), lambda: w * 2),
        taken,
        W,
    )
    row(
        f"cond_nested_{taken}",
        lambda tf, p, x: tf.cond(
            x[0, 0] < 9,
            lambda: tf.cond(p, lambda: Pair(x * x, 1), lambda: Pair(tf.exp(x), 2)),
            lambda: Pair(x, 3),
        ),
        taken,
        X,
        grad=2,
    )
    row(
        f"loop_in_cond_{taken}",
        lambda tf, p, x: tf.cond(p, lambda: repeat(tf, 3, lambda i, v: tf.tanh(v) * x, x), lambda: x + 1),
        taken,
        X,
    )
    row(
        f"gradients_in_cond_{taken}",
        lambda tf, p, x: (lambda y: tf.cond(p, lambda: tf.gradients(y * x, x)[0], lambda: x))(
            tf.cond(x[0, 0] < 9, lambda: x * x, lambda: x)
        ),
        taken,
        X,
    )

for index in range(3):
    row(
        f"case_{index}",
        lambda tf, i, x: tf.case([(i < 1, lambda: x * 2), (i < 2, lambda: x * x)], lambda: -x),
        np.int32(index),
        X,
    )
    row(
        f"case_exclusive_{index}",
        lambda tf, i, x: tf.case([(i < 1, lambda: x * 2), (i < 2, lambda: x * x)], exclusive=True),
        np.int32(index),
        X,
        grad=0,
    )
    row(
        f"switch_case_{index}",
        lambda tf, i, x: tf.switch_case(i, [lambda: x, lambda: x * x]),
        np.int32(index),
        X,
    )

cases.op("loop", lambda tf, x: repeat(tf, 3, lambda i, v: v * x, x), X, grad=1)
cases.op("loop_limited", lambda tf, x: repeat(tf, 9, lambda i, v: v * x, x, maximum_iterations=2), X, grad=1)
for count in (0, 1, 4):
    row(
        f"loop_fed_count_{count}",
        lambda tf, n, x, w: repeat(tf, n, lambda i, v: fixed(tf, tf.tanh(v @ w), v), x),
        np.int32(count),
        X,
        W,
    )
row("loop_until", lambda tf, x: tf.while_loop(lambda v: tf.reduce_sum(v * v) < 99, lambda v: v * 1.5, [x]), X)
row("loop_no_backprop", lambda tf, x: repeat(tf, 2, lambda i, v: v * x, x, back_prop=False) + x, X)
row(
    "loop_swapping",
    lambda tf, x, y: tf.while_loop(lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b * 2, a * b), (0, x, y))[
        1
    ],
    X,
    normal(2, 3, seed=1),
)
row(
    "loop_nested",
    lambda tf, x: repeat(tf, 2, lambda i, v: repeat(tf, 3, lambda j, u: tf.sin(u * x), v), x),
    X,
)
row(
    "loop_triangular",
    lambda tf, x: repeat(tf, 3, lambda i, v: repeat(tf, i, lambda j, u: u * x + v, v), x),
    X,
)
row(
    "cond_in_loop",
    lambda tf, x: repeat(
        tf, 4, lambda i, v: tf.cond(tf.equal(i % 2, 0), lambda: tf.sin(v) * x, lambda: v + x), x
    ),
    X,
)
row(
    "loop_in_cond_in_loop",
    lambda tf, x: repeat(
        tf,
        3,
        lambda i, v: tf.cond(i > 0, lambda: repeat(tf, 2, lambda j, u: tf.sin(u) * x, v), lambda: v * v),
        x,
    ),
    X,
)
row(
    "loop_gather",
    lambda tf, w: repeat(tf, 4, lambda i, v: v * tf.reduce_sum(tf.gather(fixed(tf, w, W), [i % 3, 0])), 1.0),
    W,
)
row(
    "gradients_in_loop", lambda tf, x: repeat(tf, 2, lambda i, v: v - tf.gradients(v * v * x, v)[0] / 4, x), X
)
row(
    "loop_growing",
    lambda tf, x: repeat(
        tf,
        2,
        lambda i, v: tf.concat([v, v * v], 0),
        x,
        shape_invariants=[tf.TensorShape([]), tf.TensorShape(None)],
    ),
    X,
)

row("map", lambda tf, x, w: tf.map_fn(lambda r: tf.tanh(r @ w), x), ROWS, W)
row("map_empty", lambda tf, x: tf.map_fn(lambda r: tf.reshape(r, [3]) * 2, x), normal(0, 3), grad=0)
row(
    "map_structures",
    lambda tf, x, i: tf.map_fn(lambda p: (p[0] * 2, p[1] > 4), (x, i), (tf.float32, tf.bool)),
    X,
    integers(2),
)
row("map_nested", lambda tf, x: tf.map_fn(lambda m: tf.map_fn(lambda r: r * r, m), x), ROWS)
row("map_strings", lambda tf, x: tf.map_fn(lambda s: s + "!", x), np.array([b"a", b"bc"], object), grad=0)
row("scan", lambda tf, x: tf.scan(lambda a, r: a * r + 1, x), ROWS)
row("scan_reverse", lambda tf, x, a: tf.scan(lambda a, r: a * r, x, a, reverse=True), ROWS, X)
row("foldl", lambda tf, x: tf.foldl(lambda a, r: tf.sin(a) * r, x), ROWS)
row("foldr", lambda tf, x, a: tf.foldr(lambda a, r: tf.sin(a) * r, x, a), ROWS, X)
row("hessians", lambda tf, x: tf.hessians(tf.reduce_sum(tf.sin(x) * x[0]), x), X, grad=0)


def array(tf, size=4, **options):
    return tf.TensorArray(tf.float32, size, **options)


row("array_write", lambda tf, x: array(tf, 2).write(0, x * x).write(1, x).stack(), X)
row("array_unwritten", lambda tf, x: array(tf, 3).write(1, x).stack(), X)
row("array_gather", lambda tf, x: array(tf).unstack(x).gather([3, 1]), ROWS)
row("array_scatter", lambda tf, x: array(tf).scatter([2, 0, 3, 1], x).concat(), ROWS)
row("array_split", lambda tf, x: array(tf, 2, infer_shape=False).split(x, [1, 3]).read(1), ROWS)
row(
    "array_reread",
    lambda tf, x: (lambda a: a.read(1) * a.read(1))(array(tf, clear_after_read=False).unstack(x)),
    ROWS,
)
row("array_read_twice", lambda tf, x: (lambda a: a.read(1) * a.read(1))(array(tf).unstack(x)), ROWS, grad=0)
row("array_write_twice", lambda tf, x: array(tf).write(0, x).write(0, x).stack(), X, grad=0)
row("array_out_of_range", lambda tf, x, i: array(tf).unstack(x).read(i), ROWS, np.int32(4), grad=0)
row("array_grows", lambda tf, x: array(tf, 0, dynamic_size=True).write(0, x).write(2, x * x).stack(), X)
for limit in (None, 9):
    row(
        f"array_grows_in_loop_{limit}",
        lambda tf, x, limit=limit: tf.while_loop(
            lambda i, v, a: tf.reduce_sum(v * v) < 99,
            lambda i, v, a: [i + 1, v * 2, a.write(i, v)],
            [0, x, array(tf, 0, dynamic_size=True)],
            maximum_iterations=limit,
        )[2].stack(),
        X,
    )

row("assert_holds", lambda tf, x: tf.tuple([x], control_inputs=[tf.Assert(x[0, 0] < 9, [x])]), X)
row("assert_fails", lambda tf, x: tf.tuple([x], control_inputs=[tf.Assert(x[0, 0] > 9, ["x", x])]), X, grad=0)
row("py_func", lambda tf, x: tf.py_func(lambda v: (v * 2, b"ok"), [x], [tf.float32, tf.string]), X, grad=0)
row("py_func_wrong_type", lambda tf, x: tf.py_func(lambda v: v.astype(float), [x], tf.float32), X, grad=0)
row("py_func_raises", lambda tf, x: tf.py_func(lambda v: {}[0], [x], tf.float32), X, grad=0)
row("py_func_stops", lambda tf, x: tf.py_func(lambda v: next(iter(())), [x], tf.float32), X, grad=0)
row(
    "custom_gradient",
    lambda tf, x: tf.custom_gradient(lambda v: (v * v, lambda g: g * tf.cos(v)))(x),
    X,
    grad=2,
)


@cases.probe
def only_the_taken_branch_acts(tf):
    seen = []
    for resource in (False, True):
        count = tf.Variable(0, use_resource=resource)
        flag = tf.placeholder(tf.bool)
        step = tf.cond(flag, lambda: tf.assign_add(count, 5) + 0, lambda: tf.identity(count))
        ran = tf.cond(flag, lambda: tf.group(tf.assign_add(count, 100)), tf.no_op)
        with tf.Session() as sess:
            sess.run(count.initializer)
            seen += [[sess.run(x, {flag: f}), sess.run(count)] for x in (step, ran) for f in (False, True)]
    return seen


@cases.probe
def training_inside_a_loop(tf):
    weight = tf.Variable([3.0, -2.0], use_resource=True)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.5)

    def body(i):
        with tf.control_dependencies([i]):
            update = optimizer.minimize(tf.reduce_sum(tf.square(weight.read_value())))
        with tf.control_dependencies([update]):
            return i + 1

    with tf.control_dependencies([tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1)]):
        trained = weight.read_value()
    return run(tf, trained)


@cases.probe
def variables_used_in_a_loop(tf):
    weights = [tf.Variable(W), tf.Variable(W, use_resource=True)]
    outputs = [repeat(tf, 3, lambda i, v: tf.tanh(v @ w), tf.constant(X)) for w in weights]
    return run(tf, tf.gradients(outputs, weights))


@cases.probe
def an_imported_loop_can_be_differentiated(tf):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [4, 2, 3], "x")
        tf.identity(tf.scan(lambda a, r: tf.cond(r[0, 0] > 0, lambda: tf.sin(a) * r, lambda: a + r), x), "y")
        saved = tf.train.export_meta_graph()
    tf.train.import_meta_graph(saved, import_scope="in")
    x, y = (tf.get_default_graph().get_tensor_by_name(f"in/{name}:0") for name in "xy")
    return run(tf, [y, tf.gradients(y, x)], {x: ROWS})


@cases.probe
def bare_switch_and_merge(tf):
    import importlib

    name = (
        "stillflow.api.control_flow.branches"
        if "stillflow" in tf.__name__
        else "tensorflow.python.ops.control_flow_ops"
    )
    flow = importlib.import_module(name)
    x, flag = tf.constant(X), tf.placeholder(tf.bool)
    false, true = flow.switch(x, flag)
    value, index = flow.merge([false * false, true + 1])
    fetches = [value, index, tf.gradients(value, x)]
    return [run(tf, fetches, {flag: f}) for f in (False, True)], failure(tf, true, {flag: False})


@cases.probe
def results_keep_their_form(tf):
    one, flag = tf.constant(1), tf.constant(True)
    forms = [
        tf.cond(flag, lambda: [one], lambda: [one]),
        tf.cond(flag, lambda: [one], lambda: [one], strict=True),
        tf.cond(flag, lambda: {"a": (one, 2)}, lambda: {"a": (3, one)}),
        tf.while_loop(lambda i: i < 3, lambda i: i + 1, [one]),
        tf.while_loop(lambda i: i < 3, lambda i: i + 1, [one], maximum_iterations=1),
        tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [one], return_same_structure=True),
        tf.while_loop(lambda i, j: i < 3, lambda i, j: (i + 1, j), [one, one]),
        tf.while_loop(lambda i, j: i < 3, lambda i, j: [i + 1, j], (one, one)),
        tf.while_loop(lambda i, j: i < 3, lambda i, j: Pair(i + 1, j), Pair(one, one)),
    ]
    return [type(form).__name__ for form in forms], run(tf, forms), static_shape(tf.map_fn(tf.sin, X))


@cases.probe
def mistakes(tf):
    x, flag, inside = tf.constant(X), tf.constant(True), []

    def leak(i, v):
        inside.append(v * 2)
        return v

    looped = repeat(tf, 2, lambda i, v: v * x, x)
    repeat(tf, 2, leak, x)
    tf.cond(flag, lambda: leak(0, x), lambda: x)
    return [
        raised(tf.cond, True, lambda: x, lambda: x),
        raised(tf.cond, flag, x, x),
        raised(tf.cond, flag, lambda: x, lambda: 1),
        raised(tf.cond, flag, lambda: None, lambda: None),
        raised(tf.cond, flag, lambda: [x, x], lambda: x),
        raised(repeat, tf, 2, lambda i, v: v[0], x),
        raised(tf.while_loop, lambda i: i < 3, lambda i: [i, i], [0]),
        raised(tf.identity, inside[0]),
        failure(tf, inside[0]),
        raised(tf.gradients, tf.gradients(looped, x), x),
        raised(tf.gradients, x, x, unconnected_gradients="none of these"),
        raised(tf.gradients, tf.random_shuffle(x), x),
    ]


@cases.probe
def gradient_options(tf):
    x, unused = tf.constant(X), tf.constant([1.0, 2.0])
    doubled = x * 2
    name = f"Halved{id(tf.get_default_graph())}"
    tf.RegisterGradient(name)(lambda op, grad: grad / 2)
    with tf.get_default_graph().gradient_override_map({"Sign": name}):
        signs = tf.sign(x)
    found = [
        tf.gradients(doubled * x, [x, doubled], stop_gradients=[doubled]),
        tf.gradients([doubled, x], x, grad_ys=[X, None]),
        tf.gradients(doubled, unused, unconnected_gradients="zero"),
        tf.gradients(signs * x, x, gate_gradients=True, colocate_gradients_with_ops=True),
    ]
    return run(tf, found), tf.gradients(tf.cast(x, tf.int32), [x, unused])


@cases.probe
def custom_gradient_with_variables(tf):
    weight = tf.Variable(2.0, use_resource=True)

    @tf.custom_gradient
    def scaled(v):
        return v * weight, lambda grad, variables: (grad * 7, [tf.reduce_sum(grad)])

    x = tf.constant(X)
    return run(tf, tf.gradients(scaled(x), [x, weight]))


@cases.probe
def a_loop_waits_for_the_update_of_a_resource_that_it_uses(tf):
    def nested(updated):
        return tf.while_loop(lambda j, _: j < 2, lambda j, total: (j + 1, total + updated), [0, 0])[1]

    def in_a_branch(updated):
        return tf.cond(tf.constant(True), lambda: updated + 0, lambda: 0)

    found = []
    for use in (tf.identity, nested, in_a_branch):
        count = tf.Variable(2, use_resource=True)
        updated = count.assign_add(5)
        loop = tf.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + use(updated)), [0, 0])
        with tf.Session() as sess:
            sess.run(count.initializer)
            found.append([sess.run(loop[1]), sess.run(count)])
    return found
