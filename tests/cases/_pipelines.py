"""What the cases of queues and datasets share."""

import contextlib
import os
import tempfile

from tests.harness import static_shape


@contextlib.contextmanager
def in_scratch_folder():
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def write_samples(tf):
    with open("rows.txt", "wb") as file:
        file.write(b"h\r\na\rb\r\n\nlast")
    for path, options in [("plain.rec", None), ("packed.rec", "GZIP")]:
        with tf.python_io.TFRecordWriter(path, options) as writer:
            for record in [b"abc", b"", b"de\0"]:
                writer.write(record)


def outcome(tf, sess, fetches):
    try:
        return sess.run(fetches)
    except tf.errors.OpError as error:
        return type(error).__name__


def until_end(tf, sess, fetches, most=40):
    """The values and the errors of successive runs."""
    seen = []
    while len(seen) < most:
        seen.append(outcome(tf, sess, fetches))
        if isinstance(seen[-1], str) and seen[-1] == "OutOfRangeError":
            break
    return seen


def described(tf, values):
    return [[type(x).__name__, x.dtype.name, static_shape(x)] for x in tf.nest.flatten(values)]


def iterated(build, counts_nodes, tf):
    """What a dataset tells of itself, and what it gives after each of two initializations."""
    tf.set_random_seed(7)
    dataset = build(tf, tf.data.Dataset)
    iterator = tf.data.make_initializable_iterator(dataset)
    element = iterator.get_next()
    seen = {
        "nodes": counts_nodes and tf.get_default_graph().version,
        "types": str(dataset.output_types),
        "shapes": [static_shape(spec) for spec in tf.nest.flatten(dataset.element_spec)],
        "classes": [kind.__name__ for kind in tf.nest.flatten(dataset.output_classes)],
    }
    size = tf.data.experimental.cardinality(dataset)
    with in_scratch_folder(), tf.Session() as sess:
        write_samples(tf)
        passes = [outcome(tf, sess, iterator.initializer) or until_end(tf, sess, element) for _ in range(2)]
        seen["size"] = None if isinstance(passes[0], str) else sess.run(size)
    return seen, passes[0], repr(passes[1]) == repr(passes[0]) or passes[1]
