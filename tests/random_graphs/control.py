"""The rules that make branches and loops."""

from tests.random_graphs.expressions import SIZES, rule


def _branch(b, shapes):
    def build():
        with b.scope():
            return [b.value(shape) for shape in shapes]

    return build


def trip_count(b):
    if b.steps and b.chance(0.5):
        return b.pick([lambda step: step, lambda step: abs(2 - step)])(b.pick(b.steps))
    if b.chance(0.25):
        return b.tf.cast(b.indices((), 4), "int32")
    return b.size(b.pick((0, *SIZES)))


@rule(6)
def cond(b, tf, shape):
    shapes = [shape, b.shape()]
    first, second = tf.cond(b.predicate(), _branch(b, shapes), _branch(b, shapes))
    b.visible.append((second, shapes[1]))
    return first


@rule(1)
def case(b, tf, shape):
    pairs = [(b.predicate(), _branch(b, [shape])) for _ in range(2)]
    return tf.case(pairs, _branch(b, [shape]))


@rule(6)
def while_loop(b, tf, shape):
    shapes = [shape, b.pick([shape, b.shape()])]
    count, kind = trip_count(b), b.random.randint(6)

    def goes_on(step, x, y):
        if kind == 0:
            return tf.logical_and(step < count, tf.reduce_mean(x) < 0.53)
        if kind == 1:  # nothing in the graph bounds this one
            return tf.cast(step, b.dtype) + tf.sin(tf.reduce_sum(y)) < 2.21
        return step < count

    def body(step, *values):
        state = list(zip(values, shapes))
        with b.scope(*state, (tf.cast(step, b.dtype) / 3, ()), is_loop=True, step=step):
            if shapes[0] == shapes[1] and b.chance(0.2):
                return step + 1, values[1], b.using(shape, state[0])
            second = b.pick(
                [lambda: values[1], lambda: b.value(shapes[1]), lambda: b.using(shapes[1], *state)]
            )
            return step + 1, b.using(shape, *state[: b.pick([1, 2])]), second()

    start = (tf.constant(0), *map(b.value, shapes))
    _, first, second = tf.while_loop(goes_on, body, start, maximum_iterations=2 if kind == 2 else None)
    b.visible.append((second, shapes[1]))
    return first


@rule(1, lambda shape: len(shape) < 2)
def growing_loop(b, tf, shape):
    def body(step, rows):
        with b.scope(is_loop=True, step=step):
            return step + 1, tf.concat([rows, b.using(shape, (rows[step], shape))[None]], 0)

    count, start = trip_count(b), [tf.constant(0), b.value(shape)[None]]
    invariants = [tf.TensorShape([]), tf.TensorShape([None] * (len(shape) + 1))]
    return tf.reduce_mean(tf.while_loop(lambda step, _: step < count, body, start, invariants)[1], 0)


@rule(3, len)
def map_fn(b, tf, shape):
    row_shapes = [b.shape(most=1), shape[1:]]

    def body(rows):
        given = list(zip(rows, row_shapes))
        with b.scope(*given, is_loop=True):
            return b.using(shape[1:], *given[: b.pick([1, 2])])

    return tf.map_fn(body, [b.value((shape[0], *row)) for row in row_shapes], tf.as_dtype(b.dtype))


def _accumulating(b, shapes):
    def body(*values):
        given = list(zip(values, shapes))
        with b.scope(*given, is_loop=True):
            return b.using(shapes[0], *given)

    return body


@rule(3, len)
def scan(b, tf, shape):
    row = b.pick([shape[1:], b.shape(most=1)])
    elements, start = b.value((shape[0], *row)), b.value(shape[1:])
    return tf.scan(_accumulating(b, [shape[1:], row]), elements, start, reverse=b.chance(0.3))


@rule(2)
def fold(b, tf, shape):
    whole = b.shape(least=1)
    return b.pick([tf.foldl, tf.foldr])(_accumulating(b, [shape, whole[1:]]), b.value(whole), b.value(shape))


@rule(4, lambda shape: len(shape) < 3)
def array_loop(b, tf, shape):
    """Each step reads an earlier element and writes the next."""
    count, grows = trip_count(b), b.chance(0.25)
    array = tf.TensorArray(b.dtype, 0 if grows else count + 1, dynamic_size=grows, clear_after_read=False)

    def body(step, array):
        earlier = array.read(b.pick([step, step // 2, 0])), shape

        def write():
            with b.scope(earlier):
                return array.write(step + 1, b.using(shape, earlier))

        with b.scope(is_loop=True, step=step):
            return step + 1, tf.cond(b.predicate(), write, write) if b.chance(0.25) else write()

    _, array = tf.while_loop(lambda step, _: step < count, body, [0, array.write(0, b.value(shape))])
    if b.chance(0.3):
        return array.read(array.size() - 1)
    return tf.reduce_mean(array.stack() if b.chance(0.7) else array.gather([0, count, 0]), 0)
