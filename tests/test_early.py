"""Programs from before TensorFlow 1.0."""

import numpy as np
import pytest

import stillflow as tf
from tests.harness import normal, private_module

X = normal(2, 4)


def same(first, second):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(*sess.run([first, second]))


def test_axis_first():
    x = tf.constant(X)
    for joined in (tf.concat(1, [x, x]), tf.concat(1, values=[x, x]), tf.concat(concat_dim=1, values=[x, x])):
        same(joined, tf.concat([x, x], 1))
    for parts in (tf.split(1, 2, x), tf.split(1, 2, value=x), tf.split(split_dim=1, num_split=2, value=x)):
        same(parts, tf.split(x, 2, 1))
    same(tf.reverse(x, [False, True]), tf.reverse(x, [1]))


def test_old_names():
    x = tf.constant(X)
    same(tf.select(x > 0, tf.neg(x), tf.sub(tf.mul(x, x), tf.inv(x))), tf.where(x > 0, -x, x * x - 1 / x))
    same(tf.unpack(tf.batch_matmul(tf.pack([x]), tf.pack([x]), adj_y=True))[0], x @ tf.transpose(x))
    spread = tf.nn.deconv2d(tf.ones([1, 1, 1, 1]), tf.ones([2, 2, 1, 1]), [1, 2, 2, 1], [1, 2, 2, 1])
    same(spread, tf.ones([1, 2, 2, 1]))


@pytest.mark.parametrize("kind", ["softmax", "sigmoid", "sparse_softmax"])
def test_logits_first_only_where_that_is_plain(kind):
    loss, logits = getattr(tf.nn, f"{kind}_cross_entropy_with_logits"), tf.Variable(X) * 2
    labels = tf.argmax(logits, 1) if kind == "sparse_softmax" else tf.ones_like(logits) / 4
    same(loss(logits, labels), loss(labels=labels, logits=logits))
    with pytest.raises(ValueError, match="named arguments"):
        loss(labels, logits)


def test_sampled_losses_with_inputs_first():
    table = normal(5, 4), normal(5)
    labels, options = [[1], [3]], {"num_sampled": 2, "num_classes": 5, "seed": 1}
    loss = tf.nn.sampled_softmax_loss
    same(loss(*table, X, labels, **options), loss(*table, labels, X, **options))


def test_summaries_keep_their_tags(tmp_path):
    with tf.name_scope("outer"):
        tf.scalar_summary(["a b", "c"], [1.0, 2.0])
        tf.histogram_summary("weights:0", X)
        tf.image_summary("picture", np.ones((2, 2, 2, 1), np.float32), max_images=1)
    with tf.train.SummaryWriter(tmp_path) as writer:
        writer.add_summary(tf.Session().run(tf.merge_all_summaries()))
    *_, event = tf.train.summary_iterator(next(tmp_path.iterdir()))
    assert [value.tag for value in event.summary.value] == ["a b", "c", "weights:0", "picture/image"]


def test_sizes_as_keras_2_0_reads_them():
    assert [size._value for size in tf.TensorShape([3, None])._dims] == [3, None]


def test_a_tensor_gets_its_own_moving_average_in_a_scope_that_is_reusing():
    updates, averages = [], []
    for reuse, value in ((False, 4.0), (True, 8.0)):
        with tf.variable_scope("critic", reuse=reuse):
            weight = tf.get_variable("weight", initializer=2.0)
            product = weight * value
            average = tf.train.ExponentialMovingAverage(0.75)
            updates.append(average.apply([product]))
            averages.append(average.average(product))
            assert tf.get_variable_scope().reuse is reuse
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(updates)
        assert sess.run(averages) == [2.0, 4.0]
    with tf.variable_scope("critic", reuse=True), pytest.raises(ValueError, match="does not exist"):
        average.apply([weight])


def test_a_conditional_is_copied_node_by_node_with_the_inputs_added_later():
    ops = private_module(tf, "python.framework.ops")
    x, other = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
    result = tf.cond(x > 0, lambda: x * 2, lambda: x * x + 1)
    copies = {x.op: other.op}

    def copy(op):
        if op not in copies:
            node = op.node_def
            node.name = f"copy/{op.name}"
            new = copies[op] = tf.Operation(node, op.graph, [], op._output_types, [], [], None, op.op_def)
            op.graph._add_op(new)
            new._add_control_inputs([copy(control) for control in op.control_inputs])
            for tensor in op.inputs:
                new._add_input(copy(tensor.op).outputs[tensor.value_index])
            ops.set_shapes_for_outputs(new)
        return copies[op]

    copied = copy(result.op).outputs[0]
    fetches = [copied, *tf.gradients(copied, other)]
    with tf.Session() as sess:
        assert [sess.run(fetches, {other: value}) for value in (3, -3)] == [[6, 2], [10, -6]]


def test_the_current_variable_scope_is_the_item_of_a_collection():
    current = tf.get_collection_ref(private_module(tf, "python.ops.variable_scope")._VARSCOPE_KEY)
    outer, current[0] = current[0], tf.VariableScope(False, "swapped")
    inside = tf.get_variable("v", [])
    current[0] = outer
    assert (inside.name, tf.get_variable("v", []).name) == ("swapped/v:0", "v:0")
