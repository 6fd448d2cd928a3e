"""Which gradients are None, which are zero and which are refused."""

import numpy as np

from tests.cases._variables import run
from tests.harness import Cases, private_module

cases = Cases()


def outcome(tf, build, feed=None):
    """The values of the gradients that `build` makes, or the class of the error that stops them."""
    try:
        found = ["None" if grad is None else tf.convert_to_tensor(grad) for grad in build()]
        values = iter(run(tf, [grad for grad in found if not isinstance(grad, str)], feed))
    except Exception as error:
        return type(error).__name__
    return [grad if isinstance(grad, str) else next(values) for grad in found]


def row(name, build):
    """`build(tf, a, b)` gives gradients. The kinds of row that add no op of their own are not compiled."""

    def probe(tf):
        return outcome(tf, lambda: build(tf, tf.constant(1.5), tf.constant(2.5)))

    cases.probe(probe, name, compiled=name.startswith(("switch", "split", "loop_stopped")))


def flow(tf):
    return private_module(tf, "python.ops.control_flow_ops")


def of_integers(tf, function, **options):
    n = tf.constant([3, 4])
    return tf.gradients(function(n), n, **options)


row("integer_itself", lambda tf, a, b: of_integers(tf, lambda n: n))
row("integer_itself_seeded", lambda tf, a, b: of_integers(tf, lambda n: n, grad_ys=[[5, 6]]))
row("integer_itself_twice", lambda tf, a, b: of_integers(tf, lambda n: [n, n]))
row("integer_identity", lambda tf, a, b: of_integers(tf, tf.identity))
row("integer_square", lambda tf, a, b: of_integers(tf, lambda n: n * n))
row("integer_zero", lambda tf, a, b: of_integers(tf, lambda n: n * n, unconnected_gradients="zero"))
row("integer_cast", lambda tf, a, b: of_integers(tf, lambda n: tf.cast(n, tf.float32) * a))
row("through_integer", lambda tf, a, b: tf.gradients(tf.cast(tf.cast(a, tf.int32), tf.float32), a))
row("integer_seed", lambda tf, a, b: tf.gradients(a * b, a, grad_ys=tf.constant(2)))
row("double_seed", lambda tf, a, b: tf.gradients(tf.identity(a), a, grad_ys=tf.constant(2.0, tf.float64)))
row("string_seed", lambda tf, a, b: tf.gradients(tf.identity(a), a, grad_ys=tf.constant("2")))
row("unconnected_seed", lambda tf, a, b: tf.gradients(a, b, grad_ys=tf.constant(2j)))
row("unknown_aggregation", lambda tf, a, b: tf.gradients(a * a, a, aggregation_method=7))


def switched(tf, a, taken, function):
    return tf.gradients(function(*flow(tf).switch(a, tf.constant(taken))), a)


for taken in (False, True):
    for name, function in {
        "false": lambda tf, false, true: false,
        "true": lambda tf, false, true: true,
        "both": lambda tf, false, true: [false, true],
        "scaled": lambda tf, false, true: false * 3,
        "both_scaled": lambda tf, false, true: [false * 3, true * 5],
        "merged": lambda tf, false, true: flow(tf).merge([false * 3, true * true])[0],
    }.items():
        row(
            f"switch_{name}_{taken}",
            lambda tf, a, b, p=taken, f=function: switched(tf, a, p, lambda *sides: f(tf, *sides)),
        )


def looped(tf, a, b, body, result=0, **options):
    found = tf.while_loop(lambda i, *_: i < 3, lambda i, u, v: (i + 1, *body(u, v)), (0, a, b), **options)
    return tf.gradients(found[1 + result], [a, b])


for name, body in {
    "stopped": lambda tf, u, v: (u * tf.stop_gradient(v), tf.stop_gradient(v)),
    "stopped_once": lambda tf, u, v: (u * tf.stop_gradient(v), v),
    "stopped_self": lambda tf, u, v: (tf.stop_gradient(u * v), v),
    "floored": lambda tf, u, v: (u * tf.floor(v), v),
    "cast": lambda tf, u, v: (u * tf.cast(tf.cast(v, tf.int32), tf.float32), v),
    "compared": lambda tf, u, v: (tf.where(v > 0, u, -u), v),
    "apart": lambda tf, u, v: (u * u, v * v),
    "replaced": lambda tf, u, v: (v * v, tf.constant(1.0)),
    "shaped": lambda tf, u, v: (u + tf.zeros_like(v), v),
}.items():
    for result in (0, 1):
        row(
            f"loop_{name}_{result}",
            lambda tf, a, b, f=body, at=result: looped(tf, a, b, lambda u, v: f(tf, u, v), at),
        )
row("loop_no_back_prop", lambda tf, a, b: looped(tf, a, b, lambda u, v: (u * v, v), back_prop=False))


def repeated(tf, start, step):
    return tf.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, step(v)), (0, start))[1]


row(
    "loop_captures_stopped",
    lambda tf, a, b: tf.gradients(repeated(tf, a, lambda v: v * tf.stop_gradient(b)), [a, b]),
)
row(
    "loop_captures_floored", lambda tf, a, b: tf.gradients(repeated(tf, a, lambda v: v * tf.floor(b)), [a, b])
)
row(
    "loop_starts_stopped",
    lambda tf, a, b: tf.gradients(repeated(tf, tf.stop_gradient(a), lambda v: v * b), [a, b]),
)
row(
    "loop_result_stopped",
    lambda tf, a, b: tf.gradients(b * tf.stop_gradient(repeated(tf, a, tf.square)), [a, b]),
)
row(
    "inner_loop_stopped",
    lambda tf, a, b: tf.gradients(repeated(tf, a, lambda u: u + repeated(tf, b, tf.stop_gradient)), [a, b]),
)
row(
    "cond_stopped",
    lambda tf, a, b: tf.gradients(tf.cond(a > 0, lambda: tf.stop_gradient(b), lambda: a), [a, b]),
)
row("cond_predicate", lambda tf, a, b: tf.gradients(tf.cond(b > 0, lambda: a * a, lambda: a), [a, b]))
row("map_stopped", lambda tf, a, b: tf.gradients(tf.map_fn(tf.stop_gradient, tf.stack([a, b])), [a, b]))
row(
    "scan_stopped",
    lambda tf, a, b: tf.gradients(tf.scan(lambda s, x: s * tf.stop_gradient(x), tf.stack([b, b]), a), [a, b]),
)


def second_order(tf, y, x):
    return tf.gradients(tf.gradients(y, x), x)


# What reaches a loop's gradient only through its stacks is left out, by 1.15 too.
row("second_order_of_start", lambda tf, a, b: second_order(tf, repeated(tf, a, tf.sin), a))
row("second_order_of_captured", lambda tf, a, b: second_order(tf, repeated(tf, a, lambda v: v * b), b))
row("second_order_of_map", lambda tf, a, b: second_order(tf, tf.map_fn(tf.sin, tf.stack([a, b])), a))
row("mixed_second_order", lambda tf, a, b: tf.gradients(tf.gradients(repeated(tf, a, lambda v: v * b), b), a))
row("second_order_beside_loop", lambda tf, a, b: second_order(tf, repeated(tf, a, tf.sin) + a * a, a))
row("second_order_after_loop", lambda tf, a, b: second_order(tf, repeated(tf, a, tf.sin) * b * b, b))
for update in ("update", "add", "sub", "mul", "div", "min", "max"):
    row(
        f"scatter_{update}",
        lambda tf, a, b, name=f"scatter_{update}": tf.gradients(
            getattr(tf, name)(tf.Variable([1.0]), 0, a), a
        ),
    )


def inside(tf, start, target, source):
    """A loop that adds a gradient taken in its body to its variable."""

    def step(v):
        (grad,) = tf.gradients(target(v), source)
        return v + (100 if grad is None else grad)

    return [repeated(tf, start, step)]


row("inside_for_captured", lambda tf, a, b: inside(tf, a, lambda v: v * b * b, b))
row("inside_before_captured", lambda tf, a, b: (lambda c: inside(tf, a, lambda v: v * c, b))(b * b))
row("inside_for_start", lambda tf, a, b: inside(tf, a, lambda v: v * v, a))
row("inside_before_start", lambda tf, a, b: inside(tf, a * b, lambda v: v * v, a))
row("inside_for_start_and_captured", lambda tf, a, b: inside(tf, a, lambda v: v * a, a))
row("inside_for_start_unused", lambda tf, a, b: inside(tf, a, lambda v: b * a, a))
row("inside_of_outside", lambda tf, a, b: (lambda c: inside(tf, a, lambda v: c, b))(b * b))


def split_array(tf, a, b, lengths, later, **options):
    array = tf.TensorArray(tf.float32, len(lengths), infer_shape=False, **options)
    joined = later(array.split(tf.stack([a, b, a * b, a]), lengths))
    return tf.gradients(joined * joined, [a, b])


for name, lengths in {"even": [2, 2], "uneven": [1, 0, 3]}.items():
    row(f"split_{name}", lambda tf, a, b, n=lengths: split_array(tf, a, b, n, lambda array: array.concat()))
    row(
        f"split_{name}_read",
        lambda tf, a, b, n=lengths: split_array(tf, a, b, n, lambda array: array.read(0)),
    )
    row(
        f"split_{name}_then_write",
        lambda tf, a, b, n=lengths: split_array(
            tf, a, b, n, lambda array: array.write(len(n), [a, b]).concat(), dynamic_size=True
        ),
    )
row(
    "unstack_then_write",
    lambda tf, a, b: tf.gradients(
        tf.TensorArray(tf.float32, 0, True).unstack([a, b]).write(2, a * b).stack() ** 2, [a, b]
    ),
)


@cases.probe(compiled=False)
def custom_gradients(tf):
    x = tf.constant(3.0)
    ref, resource = (tf.Variable(2.0, use_resource=kind) for kind in (False, True))
    frozen = tf.Variable(2.0, use_resource=True, trainable=False)
    squared = ref * ref
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        tf.get_variable("earlier", initializer=2.0)

    def tried(weight, gradient, sources=()):
        def build():
            with tf.variable_scope("", reuse=tf.AUTO_REUSE):
                y = tf.custom_gradient(lambda v: (v * weight(), gradient))(x)
            return tf.gradients(y, [x, *sources])

        return outcome(tf, build)

    def plain(dy):
        return dy * 7

    def full(dy, variables=None):
        return (dy * 7, [dy * 9 for _ in variables]) if variables else dy * 7

    return {
        "made_ref": tried(lambda: tf.get_variable("a", initializer=2.0), full),
        "made_ref_directly": tried(lambda: tf.Variable(2.0), full),
        "made_frozen_ref": tried(lambda: tf.get_variable("b", initializer=2.0, trainable=False), full),
        "made_local_ref": tried(lambda: tf.get_local_variable("c", initializer=2.0) is None or 1.0, full),
        "made_resource": tried(lambda: tf.get_variable("d", initializer=2.0, use_resource=True), full),
        "reused_ref": tried(lambda: tf.get_variable("earlier"), full),
        "ref": tried(lambda: ref, full, [ref]),
        "ref_plain": tried(lambda: ref, plain, [ref]),
        "resource": tried(lambda: resource, full, [resource]),
        "resource_plain": tried(lambda: resource, plain, [resource]),
        "stopped_plain": tried(lambda: tf.stop_gradient(ref), plain, [ref]),
        "stopped_resource_plain": tried(lambda: tf.stop_gradient(resource), plain, [resource]),
        "floored_plain": tried(lambda: tf.floor(ref), plain, [ref]),
        "rounded_plain": tried(lambda: tf.cast(tf.cast(ref, tf.int32), tf.float32), plain, [ref]),
        "earlier_result_plain": tried(lambda: squared, plain, [ref]),
        "as_argument": outcome(tf, lambda: tf.gradients(tf.custom_gradient(lambda v: (v, plain))(ref), ref)),
        "frozen_plain": tried(lambda: frozen, plain, [frozen]),
        "too_few": tried(lambda: resource, lambda dy, variables: (dy, []), [resource]),
        "too_many": tried(lambda: 2.0, lambda dy: (dy, dy)),
    }


@cases.probe(compiled=False)
def custom_gradient_orders_variables(tf):
    weights = [tf.Variable(1.0, use_resource=True, name=name) for name in "cab"]
    seen = []

    def gradient(dy, variables):
        seen.extend(sorted(variable.op.name for variable in variables))
        return dy, [dy * ord(variable.op.name) for variable in variables]

    y = tf.custom_gradient(lambda v: (v * weights[1] * weights[2] * weights[0], gradient))(tf.constant(3.0))
    return run(tf, tf.gradients(y, weights)), seen


@cases.probe(compiled=False)
def jacobians_of_empty_tensors(tf):
    found = []
    with tf.Session():
        for x_shape, y_shape, function in [
            ((0, 3), (3,), lambda x: tf.reduce_sum(x, 0)),
            ((3,), (0,), lambda x: x[:0]),
            ((0, 3), (0, 3), tf.identity),
        ]:
            for dtype in (tf.float32, tf.float64, tf.complex64):
                x = tf.zeros(x_shape, dtype)
                found.append(tf.test.compute_gradient(x, x_shape, function(x), y_shape))
    return found


@cases.probe(compiled=False)
def jacobian_types(tf):
    found = []
    with tf.Session():
        for dtype in (tf.float16, tf.float32, tf.float64, tf.complex64):
            x = tf.zeros([2], dtype)
            start = np.array([1, 2], dtype.as_numpy_dtype)
            found.append(tf.test.compute_gradient(x, [2], x + x, [2], start, delta=0.5))
    return found


@cases.probe
def element_shapes_without_inference(tf):
    found = []
    for infer_shape in (False, True):
        for element_shape in (None, [None, 3], [4, 3]):
            for second in ([1, 3], [4, 3], [4, 2]):
                array = tf.TensorArray(tf.float32, 2, infer_shape=infer_shape, element_shape=element_shape)
                array = array.write(0, tf.ones([4, 3]))
                found.append(outcome(tf, lambda: [tf.shape(array.write(1, tf.ones(second)).read(1))]))
    return found
