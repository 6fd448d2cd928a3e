"""Counts of parameters and float operations, their reports, and the options that choose among them."""

import os
import tempfile

import numpy as np

from tests.harness import Cases, private_module

cases = Cases()


def network(tf, batch=2):
    x = tf.placeholder(tf.float32, [batch, 8, 8, 3], "x")
    with tf.variable_scope("net"):
        hidden = tf.layers.conv2d(x, 40, 3, activation=tf.nn.relu)
        hidden = tf.layers.batch_normalization(tf.layers.max_pooling2d(hidden, 2, 2))
        hidden = tf.layers.separable_conv2d(hidden, 5, 2)
        tf.get_variable("scalar", [], use_resource=True)
        return x, tf.nn.softmax(tf.layers.dense(tf.reshape(hidden, [-1, 20]), 70))


def rows(node):
    own = [node.name, node.parameters, node.total_parameters, node.float_ops, node.total_float_ops]
    return [own, *(row for child in node.children for row in rows(child))]


def report(tf, options, cmd="scope"):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "report")
        result = tf.profiler.profile(cmd=cmd, options=options.with_file_output(path).build())
        with open(path) as file:
            return rows(result), file.read().partition("Profile:\n")[2].strip().splitlines()


def view(name, choose, cmd="scope"):
    @cases.probe(name=name, compiled=False)
    def observe(tf):
        network(tf)
        build = tf.profiler.ProfileOptionBuilder
        counts = build(build.trainable_variables_parameter()), build(build.float_operation())
        return report(tf, choose(*counts), cmd)


view("parameters", lambda weights, _: weights)
view("parameters by type", lambda weights, _: weights, "op")
view("largest first", lambda weights, _: weights.order_by("params").with_accounted_types(["Variable.*"]))
view("shallow", lambda weights, _: weights.with_max_depth(2).account_displayed_op_only(False))
view("started", lambda weights, _: weights.with_node_names(["net/dense"], hide_name_regexes=[".*bias"]))
view("trimmed", lambda weights, _: weights.with_node_names(trim_name_regexes=[".*conv2d"]))
view("large only", lambda weights, _: weights.with_min_parameters(100))
view("operations", lambda _, flops: flops.with_node_names(trim_name_regexes=[".*Initializer.*"]))
view("operations by type", lambda _, flops: flops.with_min_float_operations(100), "op")
view("two types", lambda _, flops: flops.with_max_depth(2).account_displayed_op_only(False), "op")
view("operations by input", lambda _, flops: flops.with_node_names(hide_name_regexes=[".*Init.*"]), "graph")


@cases.probe(compiled=False)
def float_operations_of_each_type(tf):
    def given(*shape):
        return tf.placeholder(tf.float32, shape)

    x, kernel, table, strides = given(2, 11, 13, 3), given(5, 7, 3, 17), given(7, 11), [1, 2, 2, 1]
    images = [
        tf.nn.conv2d(x, kernel, strides, "VALID"),
        tf.nn.depthwise_conv2d(x, kernel, strides, "SAME"),
        tf.nn.avg_pool(x, [1, 3, 5, 1], strides, "VALID"),
        tf.nn.max_pool(x, [1, 3, 5, 1], strides, "VALID"),
        tf.nn.bias_add(x, given(3)),
        tf.rsqrt(x),
    ]
    for y in images:
        tf.gradients(y, list(y.op.inputs), given(*y.shape.as_list()))
    tf.nn.dilation2d(x, given(5, 7, 3), strides, [1] * 4, "VALID")
    tf.nn.conv3d(given(2, 5, 5, 5, 3), given(2, 3, 2, 3, 7), [1] * 5, "VALID")
    for function in (tf.argmax, tf.argmin, tf.reduce_sum, tf.reduce_mean, tf.nn.l2_loss, tf.log, tf.tanh):
        function(table)
    for function in (
        tf.add,
        tf.squared_difference,
        tf.pow,
        tf.less,
        tf.maximum,
        tf.divide,
        tf.Tensor.__add__,
    ):
        function(table, given(11))
    tf.add_n([table] * 3)
    tf.matmul(table, table, transpose_a=True)
    tf.matmul(given(None, 3), given(3, 4))
    tf.raw_ops.BatchMatMul(x=given(2, 3, 5), y=given(2, 5, 7))
    options = dict(tf.profiler.ProfileOptionBuilder.float_operation(), output="none")
    return {row[0]: row[3] for row in rows(tf.profiler.profile(cmd="op", options=options))}


@cases.probe
def shapes_from_a_run(tf):
    x = tf.placeholder(tf.float32, [None, 3])
    y = tf.matmul(tf.tanh(x), np.ones([3, 4], np.float32))
    options = dict(tf.profiler.ProfileOptionBuilder.float_operation(), output="none")
    traced = tf.RunMetadata()
    tf.Session().run(y, {x: np.ones([5, 3])}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), traced)
    return [tf.profiler.profile(run_meta=run, options=options).total_float_ops for run in (None, traced)]


@cases.probe(compiled=False)
def options(tf):
    build, old = tf.profiler.ProfileOptionBuilder, tf.contrib.tfprof.model_analyzer
    limits = build().with_min_memory(1, 2, 3, 4).with_min_execution_time(5, 6, 7).with_min_occurrence(8)
    rest = build().with_step(2).select(["device"]).with_timeline_output("t").with_node_names(["a"], ["b"])
    presets = [old.FLOAT_OPS_OPTIONS, old.PRINT_ALL_TIMING_MEMORY, old.TRAINABLE_VARS_PARAMS_STAT_OPTIONS]
    return (
        limits.build(),
        rest.with_empty_output().build(),
        build.time_and_memory(2, 3),
        presets,
        old.ALL_ADVICE,
    )


@cases.probe(compiled=False)
def logs_and_older_names(tf):
    network(tf, None)
    graph, extra = tf.get_default_graph(), tf.profiler.OpLogProto()
    extra.log_entries.add(name="net/Softmax", float_ops=9, types=["mine"])
    quiet = {"output": "none", "account_type_regexes": ["mine"], "max_depth": 5}
    log = private_module(tf, "python.profiler.tfprof_logger").merge_default_with_oplog(graph, add_trace=False)
    old = tf.contrib.tfprof.model_analyzer
    by_line = tf.profiler.profile(
        cmd="code", options=dict(old.TRAINABLE_VARS_PARAMS_STAT_OPTIONS, output="none")
    )
    return (
        old.print_model_analysis(graph).total_parameters,
        by_line.total_parameters,
        tf.profiler.profile(op_log=extra, options=quiet).total_float_ops,
        sorted(entry.name for entry in log.log_entries if entry.types),
    )


@cases.probe
def profiling_every_run(tf):
    y = tf.matmul(tf.random_normal([2, 3]), tf.random_normal([3, 4]))
    options = dict(tf.profiler.ProfileOptionBuilder.float_operation(), output="none")
    with tempfile.TemporaryDirectory() as folder, tf.contrib.tfprof.ProfileContext(
        folder, [1], [2]
    ) as context:
        context.add_auto_profiling("scope", options, [1, 3])
        with tf.Session() as sess:
            for _ in range(5):
                sess.run(y)
        timed = context.profiler.profile_operations(
            {"output": "none", "select": ["micros"], "account_type_regexes": [".*"], "max_depth": 99}
        )
        found = {step: result.total_float_ops for step, result in context.get_profiles("scope").items()}
        return found, len(os.listdir(folder)), timed.total_exec_micros > 0
