"""Random differentiable expressions of a wanted shape.

A shape is a tuple of numbers and of "n" and "m", which stand for sizes that change between runs.
Values stay near 1, so that rounding stays far below any real disagreement.
"""

import contextlib

import numpy as np

SIZES = (1, 2, 3, 3, "n", "n", "m")
RULES = []


def rule(weight, applies=lambda shape: True):
    def add(function):
        RULES.append((weight, applies, function))
        return function

    return add


def is_static(shape):
    return all(isinstance(size, int) for size in shape)


class Builder:
    def __init__(self, tf, seed):
        self.tf = tf
        self.random = np.random.RandomState(seed)
        self.dtype = self.pick(["float64"] * 5 + ["float32"])
        self.feeds = {}
        """For each placeholder, what makes its value from a generator and the sizes."""
        self.inputs, self.weights = [], []
        self.visible = []
        """The tensors in scope, with their shapes."""
        self.loops = 0
        self.steps = []
        """The counters of the loops around what is being built."""
        self.uses_host = self.chance(0.3)
        self.depth = 0

    def pick(self, options):
        return options[self.random.randint(len(options))]

    def chance(self, probability):
        return self.random.rand() < probability

    def shape(self, least=0, most=2):
        return tuple(self.pick(SIZES) for _ in range(self.random.randint(least, most + 1)))

    def numbers(self, shape):
        return self.random.uniform(-1, 1, shape).astype(self.dtype)

    def placeholder(self, dtype, shape, draw):
        stated = [size if isinstance(size, int) else None for size in shape]
        with self.tf.control_dependencies(None):
            tensor = self.tf.placeholder(dtype, stated)
        self.feeds[tensor] = lambda random, sizes: draw(random, sizes, [sizes.get(x, x) for x in shape])
        return tensor

    def indices(self, shape, limit):
        return self.placeholder(
            self.pick(["int32", "int64"]), shape, lambda r, sizes, x: r.randint(0, sizes.get(limit, limit), x)
        )

    def size(self, size):
        if isinstance(size, int):
            return size
        if self.chance(0.3):
            return self.placeholder("int32", (), lambda random, sizes, _: sizes[size])
        return self.tf.shape(self.leaf((size,)))[0]

    def variable(self, shape, **options):
        with self.tf.control_dependencies(None):
            return self.tf.Variable(self.numbers(shape), use_resource=self.chance(0.5), **options)

    def weight(self, shape):
        known = [x for x in self.weights if tuple(x.shape.as_list()) == shape]
        if not known or self.chance(0.3):
            self.weights.append(self.variable(shape))
            return self.weights[-1]
        return self.pick(known)

    def leaf(self, shape):
        known = [tensor for tensor, its_shape in self.visible + self.inputs if its_shape == shape]
        if known and self.chance(0.8):
            return self.pick(known)
        if is_static(shape) and self.chance(0.6):
            is_constant = self.chance(0.2)
            return self.tf.convert_to_tensor(self.numbers(shape) if is_constant else self.weight(shape))
        self.inputs.append((self.placeholder(self.dtype, shape, lambda r, _, x: r.uniform(-1, 1, x)), shape))
        return self.inputs[-1][0]

    @contextlib.contextmanager
    def scope(self, *values, is_loop=False, step=None):
        """For a branch or a loop's body, which is given `values`: pairs of a tensor and its shape."""
        outer, self.visible = self.visible, self.visible + list(values) * 2
        self.loops += is_loop
        steps, self.steps = self.steps, self.steps + [step] * (step is not None)
        yield
        self.visible, self.loops, self.steps = outer, self.loops - is_loop, steps

    def value(self, shape):
        if self.depth <= 0 or self.chance(0.15):
            return self.leaf(shape)
        make = self.pick([make for weight, applies, make in RULES if applies(shape) for _ in range(weight)])
        self.depth -= 1
        tensor = make(self, self.tf, shape)
        self.depth += 1
        tensor.set_shape([size if isinstance(size, int) else None for size in shape])
        self.visible.append((tensor, shape))
        return tensor

    def using(self, shape, *values):
        """A value that depends on each of `values`."""
        total = self.value(shape)
        for tensor, its_shape in values:
            if its_shape == shape and len(shape) == 2 and is_static(shape[1:]) and self.chance(0.6):
                tensor = self.tf.matmul(tensor, self.weight(shape[1:] * 2))
            elif its_shape != shape:
                tensor = self.tf.reduce_mean(self.tf.sin(tensor))
            total = total * self.tf.cos(tensor) if self.chance(0.4) else self.tf.sin(total + tensor)
        return total

    def predicate(self):
        kind = self.random.randint(8)
        if self.steps and self.chance(0.3):
            return self.tf.equal(self.pick(self.steps) % 2, kind % 2)
        if kind < 2:
            return self.placeholder("bool", (), lambda random, *_: random.rand() < 0.5)
        if kind == 2:
            return self.tf.constant(self.chance(0.5))
        if kind == 3:
            return self.size("n") > 2
        return self.tf.sin(7 * self.tf.reduce_sum(self.pick(self.visible)[0] if self.visible else 1.0)) > 0.01


@rule(3)
def unary(b, tf, shape):
    functions = [tf.tanh, tf.sigmoid, tf.sin, tf.negative, tf.identity, tf.nn.softplus, tf.nn.elu]
    functions += [tf.stop_gradient, lambda x: tf.nn.relu(x + 0.13), lambda x: tf.rsqrt(1 + tf.square(x))]
    functions += [lambda x: x + tf.cast(tf.cast(3 * x + 0.37, tf.int32) % 3, x.dtype) / 4]
    return b.pick(functions)(b.value(shape))


@rule(4)
def binary(b, tf, shape):
    other = tuple(1 if b.chance(0.2) else size for size in shape[b.random.randint(len(shape) + 1) :])
    functions = [tf.add, tf.subtract, tf.multiply, lambda x, y: x / (1 + y * y)]
    functions += [lambda x, y: tf.maximum(x, y + 0.013), lambda x, y: tf.sin(tf.squared_difference(x, y))]
    return b.pick(functions)(*[b.value(shape), b.value(other)][:: b.pick([1, -1])])


@rule(1)
def selection(b, tf, shape):
    x, y = b.value(shape), b.value(shape)
    return tf.where(x > y + 0.017, tf.add_n([x, y, x]) / 3, y)


@rule(2, lambda shape: len(shape) < 3)
def reduction(b, tf, shape):
    axis = b.random.randint(len(shape) + 1)
    x = b.value((*shape[:axis], b.pick(SIZES), *shape[axis:]))
    return tf.sin(b.pick([tf.reduce_sum, tf.reduce_mean, tf.reduce_logsumexp, tf.reduce_prod])(x, axis))


@rule(3, lambda shape: len(shape) == 2)
def product(b, tf, shape):
    inner, flips = b.pick(SIZES), (b.chance(0.3), b.chance(0.3))
    sides = zip([(shape[0], inner), (inner, shape[1])], flips)
    return tf.tanh(tf.matmul(*[b.value(side[::-1] if flip else side) for side, flip in sides], *flips))


@rule(3, len)
def rearrangement(b, tf, shape):
    axis = b.random.randint(len(shape))
    if b.chance(0.2):
        return tf.transpose(b.value(shape[::-1]))
    functions = [
        lambda x: tf.reverse(x, [axis]),
        lambda x: tf.sin(tf.cumsum(x, axis, b.chance(0.5), b.chance(0.5))),
        lambda x: tf.nn.softmax(x, axis),
        lambda x: tf.concat([x[1:], b.value(shape)[:1]], 0),
        lambda x: tf.reshape(tf.reshape(x, [-1])[::-1], tf.shape(x)),
        lambda x: tf.multiply(*tf.split(tf.concat([x, b.value(shape)], axis), 2, axis)),
        lambda x: tf.pad(x, [[1, 0]] + [[0, 0]] * (len(shape) - 1))[:-1],
        lambda x: x * tf.ones([b.size(size) for size in shape], x.dtype),
        lambda x: tf.tile(x[:1], [b.size(shape[0])] + [1] * (len(shape) - 1)),
    ]
    return b.pick(functions)(b.value(shape))


@rule(3)
def lookup(b, tf, shape):
    split = b.random.randint(len(shape) + 1)
    whole = (b.pick(SIZES), *shape[split:])
    table = b.weight(whole) if is_static(whole) else b.value(whole)
    return tf.gather(table, b.indices(shape[:split], whole[0]))


@rule(1, len)
def segment_sum(b, tf, shape):
    rows = b.pick(SIZES)
    data = b.value((rows, *shape[1:]))
    return tf.sin(tf.unsorted_segment_sum(data, b.indices((rows,), shape[0]), b.size(shape[0])))


@rule(1, lambda shape: len(shape) < 3)
def ragged_sum(b, tf, shape):
    rows = b.pick(SIZES)
    x = b.value((rows, *shape))
    part = tf.boolean_mask(x, b.value((rows,)) > 0.011) if b.uses_host else x[: b.indices((), rows)]
    return tf.sin(tf.reduce_sum(part, 0))


@rule(3, lambda shape: len(shape) < 3)
def row_of_this_step(b, tf, shape):
    x = b.value((b.pick(SIZES), *shape))
    at = b.pick(b.steps) % tf.shape(x)[0] if b.steps else -1
    return b.pick([lambda: x[at], lambda: tf.gather(x, abs(at) // 2), lambda: tf.reduce_mean(x[at:], 0)])()


@rule(1)
def callback(b, tf, shape):
    x = b.value(shape)
    return x * tf.stop_gradient(tf.py_func(lambda v: np.cos(v), [x], x.dtype)) if b.uses_host else x


@rule(1)
def noise(b, tf, shape):
    if b.loops:  # iterations may draw in any order
        return b.value(shape)
    sizes, seed = [b.size(size) for size in shape], int(b.random.randint(1, 2**30))
    return b.value(shape) * tf.random_uniform(sizes, dtype=b.dtype, seed=seed)


@rule(1)
def derivative(b, tf, shape):
    """Of a plain expression: a loop's gradient has no gradient."""
    x = tf.identity(b.value(shape))
    depth, b.depth = b.depth, 0
    y = b.using(b.shape(), (x, shape))
    b.depth = depth
    return tf.sin(tf.gradients(y, x)[0])
