"""A damaged file either loads, or raises an error that names it."""

import random

import pytest
from google.protobuf.message import DecodeError

import stillflow as tf
from stillflow.api.graphs.defun import Defun

TRIALS = 120


def build():
    x = tf.placeholder(tf.float32, [None, 4, 4, 1], "x")
    features = tf.nn.conv2d(x, tf.Variable(tf.ones([2, 2, 1, 2])), [1, 1, 1, 1], "SAME")
    left, right = tf.split(Defun(tf.float32)(tf.tanh)(features), 2, 3)
    return x, tf.while_loop(
        lambda y: tf.reduce_sum(y) < 9, lambda y: y + right, [left], [tf.TensorShape(None)]
    )


def damaged(content):
    rng = random.Random(0)
    for trial in range(TRIALS):
        position = rng.randrange(len(content))
        changed = bytearray(content)
        changed[position] ^= 1 << rng.randrange(8)
        yield bytes(changed) if trial % 6 else content[:position]


def count_refusals(path, load):
    refused = 0
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        try:
            with tf.Graph().as_default():
                load()
        except (tf.errors.OpError, RuntimeError) as error:
            assert isinstance(error, tf.errors.OpError) or "tags" in str(error)
            # A damaged op type cannot be told from a custom op, which is only missed when it must run.
            assert str(path.parent) in str(error) or isinstance(error, tf.errors.UnimplementedError)
            refused += 1
    return refused


def test_graph_def(graph):
    build()
    refused = 0
    for content in damaged(graph.as_graph_def(add_shapes=True).SerializeToString()):
        try:
            with tf.Graph().as_default():
                tf.import_graph_def(tf.GraphDef.FromString(content))
        except (DecodeError, ValueError):
            refused += 1
    assert refused > TRIALS / 2


@pytest.mark.parametrize("as_text", [False, True])
def test_meta_graph(tmp_path, as_text):
    build()
    path = tmp_path / "model.meta"
    tf.train.Saver().export_meta_graph(str(path), as_text=as_text, strip_default_attrs=True)
    assert count_refusals(path, lambda: tf.train.import_meta_graph(path)) > TRIALS / 3


def test_saved_model(tmp_path):
    x, y = build()
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(sess, tmp_path, {"x": x}, {"y": y})

    def load():
        with tf.Session() as sess:
            tf.saved_model.load(sess, ["serve"], tmp_path)

    assert count_refusals(tmp_path / "saved_model.pb", load) > TRIALS / 3


def constant(name, size, values):
    tensor = {"dtype": "DT_INT32", "tensor_shape": {"dim": [{"size": size}]}, "int_val": values}
    return {"name": name, "op": "Const", "attr": {"dtype": {"type": "DT_INT32"}, "value": {"tensor": tensor}}}


def test_constants_together_cannot_claim_much_more_than_the_file_holds():
    nodes = [constant("a", 1 << 10, [1, 2]), constant("b", 1 << 26, [1, 2])]
    with pytest.raises(ValueError, match=r"'b' .* claims 67108864 elements but holds 2"):
        tf.import_graph_def(tf.GraphDef(node=nodes))


def test_a_huge_repeated_constant_is_not_read_for_its_shape():
    huge = tf.import_graph_def(tf.GraphDef(node=[constant("c", 1 << 40, [1])]), return_elements=["c:0"])[0]
    assert tf.fill([tf.reduce_max(huge, 0), huge[0]], 1.0).shape.as_list() == [None, None]
    with pytest.raises(ValueError, match="at most 254 dimensions"):
        tf.TensorShape(None).with_rank(1 << 40)


def test_a_collection_of_variables_that_holds_none(tmp_path):
    tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, tf.constant(1))
    meta = tf.MetaGraphDef(graph_def=tf.get_default_graph().as_graph_def())
    meta.collection_def["variables"].node_list.value.append("Const:0")
    (tmp_path / "m.meta").write_bytes(meta.SerializeToString())
    with pytest.raises(tf.errors.InvalidArgumentError, match="holds something else"):
        tf.train.import_meta_graph(tmp_path / "m.meta")
