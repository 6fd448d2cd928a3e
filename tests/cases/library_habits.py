"""What libraries do that programs seldom do: ref loop variables, odd fetch keys and graph transforms."""

import collections
import importlib

import numpy as np

from tests.cases._variables import run
from tests.harness import Cases, normal, private_module, raised

cases = Cases()
IMAGES = normal(2, 4, 4, 2)


def looped(tf, step):
    state = tf.Variable([1.0, 2.0], use_resource=False)
    _, last = tf.while_loop(
        lambda i, ref: i < 3, lambda i, ref: [i + 1, step(i, ref)], [0, state._ref()], parallel_iterations=1
    )
    with tf.Session() as sess:
        sess.run(state.initializer)
        return [sess.run(last), sess.run(state), sess.run(last), sess.run(state)]


@cases.probe
def a_ref_loop_variable_is_updated_in_place(tf):
    return looped(tf, lambda i, ref: tf.scatter_add(tf.assign(ref, ref * 2), [i % 2], [1.0]))


@cases.probe
def a_ref_loop_variable_is_read_after_its_update(tf):
    def step(i, ref):
        with tf.control_dependencies([tf.assign_add(ref, [1.0, 1.0])]):
            return tf.assign(ref, ref * 3)

    return looped(tf, step)


@cases.probe(compiled=False)
def a_changed_ref_must_be_returned(tf):
    return raised(looped, tf, lambda i, ref: tf.assign_add(ref, [1.0, 1.0]) * 2) is not None


@cases.probe(compiled=False)
def fetch_keys_need_no_order(tf):
    first, second, marker = tf.constant(1), tf.constant(2), object()
    ordered = collections.OrderedDict([(marker, [first]), (None, {"a": second}), (3, second)])
    with tf.Session() as sess:
        sess.graph.finalize()
        by_tensor, (mixed,) = sess.run([{second: second, first: first}, (ordered,)])
    return [by_tensor[first], by_tensor[second], type(mixed).__name__, list(mixed.values())]


@cases.probe(compiled=False)
def paddings_of_one_axis(tf):
    pad = private_module(tf, "python.ops.distributions.util").pad
    x = tf.constant([[1.0, 2.0]])
    unknown = tf.placeholder_with_default(x, None)
    padded = [pad(x, -1, back=True, count=2), pad(unknown, 0, front=True, back=True, value=7)]
    return [padded[0].shape.as_list(), run(tf, padded)]


@cases.probe(compiled=False)
def shapes_broadcast_early_if_they_can(tf):
    util = private_module(tf, "contrib.distributions.python.ops.distribution_util")
    unknown = tf.placeholder_with_default([3, 1], None)
    early = util.prefer_static_broadcast_shape(tf.TensorShape([3, 1]), [2])
    return [early.as_list(), run(tf, util.prefer_static_broadcast_shape(unknown, [2]))]


@cases.probe(compiled=False)
def lists_are_leaves_of_a_shallow_dataset_structure(tf):
    nest = private_module(tf, "python.data.util.nest")
    return nest.map_structure_up_to(
        (1, {"a": [2]}), lambda x, y: x + y, ([1], {"a": (2,)}), ([3], {"a": (4,)})
    )


def frozen_model(tf):
    x = tf.placeholder(tf.float32, [None, 4, 4, 2], "x")
    start = tf.identity(x * 2, "start")
    weights = tf.identity(tf.constant(normal(2, 2, 2, 3), name="w"), "read") * 3
    scaled = tf.multiply(tf.nn.conv2d(start, weights, [1] * 4, "SAME", name="conv"), [1.0, 2, 3], "scaled")
    second = tf.nn.conv2d(scaled, normal(1, 1, 3, 2), [1] * 4, "SAME", name="second")
    statistics = {"scale": [1.0, 2], "offset": [3.0, 4], "mean": [5.0, 6], "variance": [0.5, 2]}
    normed = tf.raw_ops.FusedBatchNorm(x=second, is_training=False, epsilon=0.1, name="norm", **statistics)[0]
    tf.identity(tf.check_numerics(normed, "") + tf.constant(2.0) + tf.constant(2.0), "y")
    tf.abs(x, "unused")
    return tf.get_default_graph().as_graph_def()


def transformed(tf, source, *transforms):
    transform = private_module(tf, "tools.graph_transforms").TransformGraph
    graph_def = transform(frozen_model(tf), [source], ["y"], list(transforms))
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.import_graph_def(graph_def, name="")
        return [sorted(node.op for node in graph_def.node), sess.run("y:0", {source + ":0": IMAGES})]


@cases.probe(compiled=False)
def transforms_fold_scales_and_norms(tf):
    return transformed(tf, "x", "fold_constants(ignore_errors=true) fold_batch_norms", "fold_old_batch_norms")


@cases.probe(compiled=False)
def transforms_strip_and_remove(tf):
    strip = 'strip_unused_nodes(type=float, shape="2,4,4,2")'
    return transformed(tf, "start", strip, "remove_nodes(op=Identity, op=CheckNumerics)")


@cases.probe(compiled=False)
def transforms_merge_and_rename(tf):
    rename = "rename_op(old_op_name=AddV2, new_op_name=Sub)"
    return transformed(tf, "x", "merge_duplicate_nodes", rename, "remove_device sort_by_execution_order")


@cases.probe(compiled=False)
def transforms_refuse_mistakes(tf):
    texts = ["no_such_transform", "rename_op", "rename_op(ignore_errors=true)"]
    transform, graph_def = private_module(tf, "tools.graph_transforms").TransformGraph, frozen_model(tf)
    return [raised(transform, graph_def, ["x"], ["y"], [text]) for text in texts]


@cases.probe(compiled=False)
def estimators_of_version_2_name_their_parts(tf):
    choose = private_module(tf, "python.estimator.canned.optimizers").get_optimizer_instance_v2
    head = importlib.import_module("tensorflow_estimator.python.estimator.head.head_utils")
    rates = [np.float32(choose(*given).get_config()["learning_rate"]) for given in (["SGD"], ["Adam", 0.5])]
    heads = [head.binary_or_multi_class_head(count, None, None, "sum") for count in (2, 3)]
    return [rates, [each.logits_dimension for each in heads], raised(choose, tf.train.AdamOptimizer())]


@cases.probe(compiled=False)
def notices_go_into_docstrings(tf):
    utils = private_module(tf, "python.util.decorator_utils")
    texts = [None, " One. ", "One.\n\n    Two.  \n      Three.\n   ", "\n\tOne.\n\tTwo.\n"]
    noted = [
        utils.add_notice_to_docstring(x, y, "None.", "(old)", ["A", "B"]) for x in texts for y in ("", "C")
    ]
    return [noted, list(map(utils._normalize_docstring, texts)), raised(utils.validate_callable, 1, "old")]
