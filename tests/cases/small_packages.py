"""Small namespaces that old repositories reach into."""

import functools
import os
import tempfile

import numpy as np

from tests.harness import Cases, normal, private_module, raised

cases = Cases()
POINTS = np.array([[1, 0], [2, 1], [0, 3], [1, 5], [4, 1]], "float32")


def k_means(tf, metric, use_mini_batch):
    first = np.array([[2, 0], [0, 2], [-9, -9]], "float32")
    model = tf.contrib.factorization.KMeans(tf.constant(POINTS), 3, first, metric, use_mini_batch)
    *results, initialize, train = model.training_graph()
    # With more threads, 1.15 sometimes counts a mini-batch twice.
    with tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=-1)) as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(initialize)
        seen = [[v.name for v in tf.global_variables()], sess.run(results)]
        for op in (train, train, initialize):
            sess.run(op)
            seen.append(sess.run(tf.global_variables()))
    return seen


for metric in ("squared_euclidean", "cosine"):
    for mini in (False, True):
        probe = functools.partial(k_means, metric=metric, use_mini_batch=mini)
        cases.probe(probe, name=f"k_means_{metric}_{mini}", compiled=False)


@cases.probe(compiled=False)
def k_means_starts_from_its_points(tf):
    points = tf.placeholder(tf.float32, [None, 2])
    initialize = tf.contrib.factorization.KMeans(points, 5).training_graph()[4]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(initialize, {points: POINTS})
        return sorted(sess.run("clusters:0").tolist())


def sparsemax_and_loss(tf, logits):
    found = tf.contrib.sparsemax.sparsemax(logits)
    return found, tf.contrib.sparsemax.sparsemax_loss(logits, found, np.eye(3, 4, dtype="float32"))


@cases.probe
def sparsemax(tf):
    logits = tf.constant(normal(3, 4))
    found, loss = sparsemax_and_loss(tf, logits)
    with tf.Session() as sess:
        return sess.run([found, loss, tf.gradients(loss, logits), tf.gradients(found[:, :2], logits)])


@cases.probe(compiled=False)
def second_names(tf):
    with tf.contrib.compiler.jit.experimental_jit_scope(), tf.xla.experimental.jit_scope():
        whole = tf.dtypes.cast(tf.contrib.nn.nth_element([3.5, 1.5, 2.5], 1), tf.dtypes.int8)
    drawn = tf.contrib.stateless.stateless_random_uniform([2], [1, 2])
    with tf.Session() as sess:
        return sess.run([whole, drawn]), tf.contrib.util.constant_value(tf.constant([1, 2]))


@cases.probe(compiled=False)
def configuration(tf):
    devices = tf.config.experimental
    found = devices.list_physical_devices("CPU") + devices.list_logical_devices("CPU")
    beside = tf.resource_loader.get_path_to_datafile("x").replace("\\", "/")
    return list(map(tuple, found)), beside.split("/")[-2:], raised(getattr, devices, "nothing")


@cases.probe(compiled=False)
def copied_loops(tf):
    function_utils, tf_inspect, resources = (
        private_module(tf, f"python.{path}")
        for path in ("util.function_utils", "util.tf_inspect", "ops.resources")
    )
    functions = [k_means, functools.partial(k_means, metric=1), lambda a, *, b, **c: 0]
    return (
        [(function_utils.fn_args(each), function_utils.has_kwargs(each)) for each in functions],
        tuple(tf_inspect.getargspec(lambda a, b=1, **c: 0)),
        resources.initialize_resources(resources.shared_resources()).name,
    )


@cases.probe(compiled=False)
def helpers_of_copied_recurrent_loops(tf):
    cells, loops = (private_module(tf, f"python.ops.{name}") for name in ("rnn_cell_impl", "rnn"))
    batch = tf.placeholder_with_default(2, [])
    sizes = [(batch, 3), (4, tf.TensorShape([5, 6]))]
    values = [cells._concat(*pair) for pair in sizes] + [loops._transpose_batch_time(tf.constant(POINTS))]
    with tf.Session() as sess:
        return (
            sess.run([values, cells._zero_state_tensors((1, 2), batch, tf.int32)]),
            [
                cells._concat(*pair, static=True)
                for pair in [(tf.placeholder(tf.int32, []), 3), ([None, 2], 3), (tf.constant(7), 3), sizes[1]]
            ],
        )


@cases.probe(compiled=False)
def events_writer(tf):
    with tempfile.TemporaryDirectory() as folder:
        writer = private_module(tf, "python.pywrap_tensorflow").EventsWriter(os.fsencode(f"{folder}/run"))
        writer.WriteEvent(tf.Event(step=3))
        writer.Flush()
        writer.Close()
        (name,) = os.listdir(folder)
        return name.split(".")[:3], [event.step for event in tf.train.summary_iterator(f"{folder}/{name}")]


@cases.probe(compiled=False)
def generated_functions(tf):
    table = tf.Variable([1.0, 2.0], use_resource=True)
    add = private_module(tf, "python.ops.resource_variable_ops").resource_scatter_add(
        table.handle, [1], [5.0]
    )
    slope = private_module(tf, "python.ops.gen_nn_ops").relu_grad([3.0, 4.0], [-1.0, 1.0])
    with tf.Session() as sess:
        sess.run(table.initializer)
        sess.run(add)
        return sess.run([table, slope])
