import numpy as np
import pytest
from google.protobuf import text_format

import stillflow as tf
from stillflow.api.graphs.defun import Defun
from stillflow.graph.emit import raw

POLYMORPHIC = """
library { function {
  signature {
    name: "SumOfHalves"
    input_arg { name: "x" type_attr: "T" }
    output_arg { name: "y" type_attr: "T" }
    attr { name: "T" type: "type" }
  }
  node_def {
    name: "sum" op: "AddN" input: "halves:output"
    attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { i: 2 } }
  }
  node_def {
    name: "halves" op: "Unpack" input: "x"
    attr { key: "T" value { placeholder: "T" } } attr { key: "num" value { i: 2 } }
  }
  ret { key: "y" value: "sum:sum:0" }
} }
"""


def run(fetches, feeds=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feeds)


def run_reimported(tensors):
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default():
        return run(tf.import_graph_def(graph_def, return_elements=[tensor.name for tensor in tensors]))


@Defun(tf.float32, tf.float32)
def scaled_and_shifted(x, y):
    return x * y, x + 1


def test_a_call_and_its_default_gradient(tier):
    x, y = tf.constant([1.0, 2.0]), tf.constant(3.0)
    product, shifted = scaled_and_shifted(x, y)
    fetches = [product, shifted, *tf.gradients(product, [x, y])]
    for found in run(fetches), run_reimported(fetches):
        np.testing.assert_equal(found, [[3, 6], [2, 3], [3, 3], 3])


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_made_outside_and_captured(tier, use_resource):
    @Defun(tf.float32)
    def weighted(x):
        return x * tf.get_variable("w", initializer=2.0, use_resource=use_resource)

    y = weighted(5.0)
    assert run([y, *tf.gradients(y, tf.trainable_variables())]) == [10, 5]


def test_nested_functions_capture_through_each_other_and_hold_loops(tier):
    limit = tf.constant(10.0)

    @Defun(tf.float32)
    def doubled(x):
        return tf.while_loop(lambda x: x < limit, lambda x: x * 2, [x])

    @Defun()
    def outer(x):
        return doubled(x) + 1

    x = tf.constant(3.0)
    fetches = [outer(x), *tf.gradients(outer(x), x)]
    assert run(fetches) == run_reimported(fetches) == [13, 4]


def test_given_gradients_and_shapes(tier):
    @Defun(tf.float32, tf.float32)
    def sevenfold(x, dy):
        return 7 * dy

    x = tf.constant([1.0])
    first = Defun(tf.float32, grad_func=sevenfold, shape_func=lambda op: [op.inputs[0].shape])(tf.square)(x)
    second = Defun(tf.float32, python_grad_func=lambda op, dy: 5 * dy)(tf.negative)(x)
    assert first.shape == [1]
    assert run_reimported([tf.gradients(y, x)[0] for y in (first, second)]) == [[7], [5]]


def test_a_call_runs_its_side_effects(tier):
    counter = tf.Variable(0.0, use_resource=True)

    @Defun(tf.float32)
    def count(step):
        counter.assign_add(step)

    with tf.control_dependencies([count(2.0)]):
        value = counter.read_value()
    assert run(value) == 2


def test_an_imported_function_takes_its_types_from_the_call(tier):
    tf.import_graph_def(text_format.Parse(POLYMORPHIC, tf.GraphDef()))
    assert run([raw.SumOfHalves([1, 2]), raw.SumOfHalves([0.5, 2.0])]) == [3, 2.5]


def test_partitioned_call(tier):
    x = tf.constant(2.0)
    product, _ = raw.PartitionedCall([x, x], Tout=[tf.float32] * 2, f=scaled_and_shifted)
    assert run([product, *tf.gradients(product, x)]) == [4, 4]


def test_two_functions_cannot_share_a_name():
    tf.import_graph_def(text_format.Parse(POLYMORPHIC, tf.GraphDef()))
    tf.import_graph_def(text_format.Parse(POLYMORPHIC, tf.GraphDef()))
    with pytest.raises(ValueError, match="same name"):
        tf.import_graph_def(text_format.Parse(POLYMORPHIC.replace("halves", "parts"), tf.GraphDef()))


def test_a_broken_body_names_its_function(graph):
    tf.import_graph_def(text_format.Parse(POLYMORPHIC.replace('"sum:sum:0"', '"gone"'), tf.GraphDef()))
    with pytest.raises(ValueError, match=r"SumOfHalves.*gone"):
        graph.functions["SumOfHalves"].body({"T": tf.float32})


def test_a_graph_seed_makes_a_function_repeat(tier):
    tf.set_random_seed(2)
    drawn = Defun()(lambda: tf.random_uniform([3]))()
    np.testing.assert_array_equal(tf.Session().run(drawn), tf.Session().run(drawn))
