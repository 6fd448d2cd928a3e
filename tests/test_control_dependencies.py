"""Which ops of a `control_dependencies` block get its control inputs."""

import stillflow as tf


def test_an_op_that_reads_from_the_block_already_waits(graph):
    a, b, x = (tf.constant(1.0, name=name) for name in "abx")
    with tf.control_dependencies([a]):
        r = tf.identity(tf.identity(tf.identity(x, "p"), "q"), "r")
        with tf.control_dependencies([b]):
            t = tf.identity(tf.identity(r, "s"), "t")
        tf.identity(t, "u")
        with tf.control_dependencies(None):
            v = tf.identity(x, "v")
        tf.identity(v, "w")
    controls = {op.name: [c.name for c in op.control_inputs] for op in graph.get_operations()}
    assert {name: found for name, found in controls.items() if found} == {"p": ["a"], "s": ["b"], "w": ["a"]}


def test_a_write_is_seen_through_the_ops_between(tier):
    total = tf.Variable(1.0)
    with tf.control_dependencies([total.assign(5.0)]):
        result = tf.square(tf.constant(2.0)) * total
    with tf.Session() as session:
        session.run(total.initializer)
        assert session.run(result) == 20
