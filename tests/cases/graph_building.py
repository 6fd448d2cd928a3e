"""Functions, imports into branches and loops, scopes that are misused, and what is refused while building."""

import collections
import tempfile

import numpy as np

from tests.cases._variables import names, run
from tests.harness import Cases, private_module, raised, static_shape

cases = Cases()


def probe(function):
    return cases.probe(function, compiled=False)


def defun(tf, *types, **options):
    def decorate(function):
        function.__name__ = "Body"  # 1.15 makes a node's name of it, which "<lambda>" cannot be
        return private_module(tf, "python.framework.function").Defun(*types, **options)(function)

    return decorate


def attempt(function, *args):
    try:
        return function(*args)
    except Exception as error:
        return type(error).__name__


@probe
def one_body_with_several_gradients(tf):
    x = tf.constant(1.5)

    def times(factor):
        return defun(tf, tf.float32, tf.float32)(lambda x, dy: factor * dy)

    def slopes(**common):
        choices = [{}, {"grad_func": times(5)}, {"grad_func": times(6)}, {}]
        choices += [{"python_grad_func": lambda op, dy, factor=factor: factor * dy} for factor in (7, 8)]
        ys = [defun(tf, tf.float32, **choice, **common)(lambda v: v * v)(x) for choice in choices + [{}]]
        return [attempt(lambda y: run(tf, tf.gradients(y, x)), y) for y in ys]

    return slopes()


@probe
def one_name_with_several_gradients(tf):
    x = tf.constant(1.5)
    found = []
    for name, key, gradients in [
        ("Py", "python_grad_func", [lambda op, dy, n=n: n * dy for n in (7, 8)]),
        ("Lib", "grad_func", [defun(tf, tf.float32, tf.float32)(lambda x, dy: n * dy) for n in (7,)] * 2),
    ]:
        for gradient in gradients:
            function = defun(tf, tf.float32, func_name=name, **{key: gradient})(lambda v: v * v)
            found.append(attempt(lambda: run(tf, tf.gradients(function(x), x))))
    return found


@probe
def variables_made_in_functions(tf):
    def weighted(x):
        with tf.variable_scope("inner", regularizer=tf.nn.l2_loss):
            x *= tf.get_variable("w", initializer=2.0)
        return tf.layers.dense(x, 1, kernel_initializer=tf.ones_initializer())

    def shaped(x):
        x.set_shape([1, 1])
        return weighted(x)

    results = []
    checks = [tf.assert_positive(tf.placeholder_with_default(1, []))]
    with tf.variable_scope("net"), tf.name_scope("ops"), tf.device("/cpu:0"), tf.control_dependencies(checks):
        results.append(defun(tf, tf.float32)(shaped)([[3.0]]))
    with tf.variable_scope("branch"):
        results.append(
            tf.cond(results[0][0, 0] > 0, lambda: defun(tf, tf.float32)(shaped)([[4.0]]), lambda: 0.0)
        )
    made = tf.global_variables()
    return names(made), [x.device for x in made], run(tf, results), len(tf.losses.get_regularization_losses())


@probe
def variable_made_in_a_dataset_function(tf):
    with tf.variable_scope("net", use_resource=True):
        numbers = tf.data.Dataset.from_tensors(2.0).map(lambda x: x * tf.get_variable("w", initializer=3.0))
    return names(tf.global_variables()), numbers.output_types.name


@probe
def init_scope_leaves_functions(tf):
    outer, seen = tf.get_default_graph(), []

    def body(x):
        with tf.name_scope("inside"), tf.device("/cpu:0"), tf.init_scope():
            lifted = tf.constant(2.0, name="lifted")
        seen.append([lifted.graph is outer, lifted.name, lifted.device, tf.constant(1).graph is outer])
        return x * lifted * tf.Variable(5.0, use_resource=True, name="v")

    with tf.name_scope("around"):
        y = defun(tf, tf.float32)(body)(3.0)
    return seen, names(tf.global_variables()), attempt(run, tf, y)


def exported(tf, build):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.placeholder(tf.float32, [], "x")), "y")
    return graph.as_graph_def()


def doubled(tf, x):
    return tf.while_loop(lambda v: v < 10, lambda v: v * 2, [x])


IMPORTS = {
    "loop": doubled,
    "constant_loop": lambda tf, x: x + doubled(tf, 3.0),
    "cond": lambda tf, x: tf.cond(x > 2, lambda: x * x, lambda: tf.constant(7.0)),
    "cond_in_loop": lambda tf, x: tf.while_loop(
        lambda v: v < 10, lambda v: tf.cond(v > 4, lambda: v * x, lambda: v + 1), [x]
    ),
    "loop_in_cond": lambda tf, x: tf.cond(x > 2, lambda: doubled(tf, x), lambda: doubled(tf, 1.0)),
    "map": lambda tf, x: tf.reduce_sum(tf.map_fn(lambda v: v * x, tf.constant([1.0, 2.0]))),
}
PLACES = {
    "cond": lambda tf, call, x: tf.cond(x > 1.2, lambda: call(x), lambda: -x),
    "loop": lambda tf, call, x: tf.while_loop(
        lambda i, v: i < 2, lambda i, v: (i + 1, tf.reshape(call(v), [])), (0, x)
    )[1],
    "loop_from_outside": lambda tf, call, x: tf.while_loop(
        lambda i, v: i < 2, lambda i, v: (i + 1, v + tf.reshape(call(x), [])), (0, x)
    )[1],
}
for inner, build in IMPORTS.items():
    for outer, place in PLACES.items():
        if outer != "cond" and inner in ("loop", "constant_loop", "cond_in_loop"):
            continue  # 1.15 cannot run these

        def imported(tf, build=build, place=place):
            graph_def, x = exported(tf, lambda x: build(tf, x)), tf.placeholder(tf.float32, [])
            y = place(tf, lambda v: tf.import_graph_def(graph_def, {"x": v}, ["y:0"])[0], x)
            return [attempt(run, tf, y, {x: value}) for value in (1.0, 1.5, 3.0)]

        cases.probe(imported, f"import_{inner}_in_{outer}", compiled=inner == "loop")


@probe
def collections_of_scopes(tf):
    for scope in ("", "a", "a/b", "ab"):
        with tf.variable_scope(scope):
            tf.get_variable("w", [])
            tf.get_local_variable("count", [])
    found = []
    for name in ("", "a", "ab"):
        with tf.variable_scope(name) as scope:
            found += map(
                names, (scope.global_variables(), scope.local_variables(), scope.trainable_variables())
            )
    return found


@probe
def reuse_with_other_partitions(tf):
    def table(reuse, *partitions, **options):
        partitioner = tf.fixed_size_partitioner(*partitions) if partitions else None
        with tf.variable_scope("s", reuse=reuse):
            return len(tf.get_variable("t", partitioner=partitioner, **options))

    table(False, 2, shape=[4, 4])
    return [
        attempt(lambda: table(reuse, *partitions, shape=[4, 4]))
        for reuse in (True, tf.AUTO_REUSE)
        for partitions in ((), (2,), (3,), (1,), (2, 1))
    ]


@probe
def debiased_averages_are_reused(tf):
    averages = private_module(tf, "python.training.moving_averages")
    with tf.variable_scope("s") as scope:
        mean = tf.get_variable("mean", [])
        for _ in range(3):
            averages.assign_moving_average(mean, 1.0, 0.5)
    found = [names(tf.global_variables())]
    for reuse in (True, tf.AUTO_REUSE):
        with tf.variable_scope(scope, reuse=reuse):
            found += [raised(averages.assign_moving_average, mean, 1.0, 0.5) for _ in range(2)]
        found.append(names(tf.global_variables()))
    return found


@probe
def base_class_of_variables(tf):
    module = private_module(tf, "python.ops.variables")
    made = [module.Variable(1.0), module.Variable([2], False, True, None, "v"), module.VariableV1(3.0)]
    kinds = [
        (x.op.type, x.trainable, isinstance(x, module.Variable), isinstance(x, tf.Variable)) for x in made
    ]
    return kinds, names(made), isinstance(made[0].value(), module.Variable), run(tf, made)


@probe
def interactive_sessions_place_only_what_runs(tf):
    with tf.device("/gpu:7"):
        lost = tf.constant(1.0)
    found, after = [], lost + 1
    for config in (None, tf.ConfigProto()):
        sess = tf.InteractiveSession(config=config)
        found += [attempt(sess.run, x) for x in (tf.constant(2.0), after)]
        sess.close()
    return found, raised(tf.Session().run, tf.constant(2.0))


@probe
def printed_text(tf):
    word, points = tf.constant("word"), tf.SparseTensor([[0]], [1], [2])
    lines = [(word,), (word, word), ([word, "plain"],), ({"b": word, "a": None},), (points,), (np.arange(2),)]
    with tempfile.NamedTemporaryFile() as file:
        for line in lines:
            run(tf, tf.print(*line, output_stream="file://" + file.name))
        return file.read()


@probe
def resource_updates_check_types(tf):
    handle = tf.Variable(1, use_resource=True).handle
    ops = [tf.raw_ops.AssignVariableOp, tf.raw_ops.AssignAddVariableOp]
    return [raised(op, resource=handle, value=tf.constant(value)) for op in ops for value in (2, 2.5)] + [
        raised(tf.raw_ops.ReadVariableOp, resource=handle, dtype=tf.float32)
    ]


@probe
def name_scopes_of_slashes(tf):
    found = []
    with tf.name_scope("a"):
        for name in ("/", "//", "b//", "b//c"):
            with tf.name_scope(name) as scope:
                found.append(scope)
    return found


@probe
def map_types_must_nest_as_results(tf):
    return [
        raised(tf.map_fn, lambda x: result([x, x]), tf.ones([2]), types([tf.float32] * 2))
        for result in (list, tuple)
        for types in (list, tuple)
    ]


@probe
def names_as_bytes(tf):
    return tf.constant(1, name=b"c").name, tf.add(1, 2, name=b"d").name


@probe
def shapes_of_composite_loop_variables(tf):
    def result(start, step, invariant=None):
        invariants = invariant and (tf.TensorSpec([], tf.int32), invariant)
        starts = tf.constant(0), start
        return tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, step(v)), starts, invariants)[1]

    rows = tf.IndexedSlices(tf.ones([2, 3]), tf.constant([0, 2]), tf.constant([4, 3]))
    points = result(tf.SparseTensor([[0]], [1.0], [4]), lambda v: v, tf.SparseTensorSpec([None]))
    grown = result(tf.constant([1]), lambda v: tf.concat([v, v], 0), tf.TensorSpec([None], tf.int32))
    return static_shape(result(rows, lambda v: v).values), static_shape(points.indices), run(tf, grown)


@probe
def loop_variable_that_reaches_another_through_a_stop(tf):
    x, y, weight = (tf.constant(value) for value in (2.0, 3.0, 4.0))

    def body(a, b):
        held = tf.stop_gradient(b * weight)
        return a * a + held, held

    ends = tf.while_loop(lambda a, b: a < 50, body, (x, y))
    found = [grad for end in ends for grad in tf.gradients(end, [x, y, weight])]
    return [None if grad is None else run(tf, grad) for grad in found]


@probe
def things_that_are_no_shapes(tf):
    return [
        raised(tf.convert_to_tensor, tf.TensorShape([2**31, 2]), tf.int32),
        raised(tf.placeholder, tf.float32, tf.int32),
        [tf.TensorShape([3, 4]) == other for other in ("ab", "34", (3, 4))],
        tf.TensorShape([3, 4]) != "34",
    ]


class Buffer:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


@probe
def constants_from_unusual_values(tf):
    values = [(3,), [(3,), (4,)], [[(3,), (4,)]], np.array([3, 4])]
    shapes = [tf.constant(value, tf.qint8).shape.as_list() for value in values]
    return shapes, tf.make_ndarray(tf.make_tensor_proto(Buffer(np.arange(3.0))))


@probe
def partly_known_values(tf):
    stacked = tf.stack([tf.constant([1.5, 2.5]), tf.placeholder(tf.float32, [2])])
    sizes = tf.stack([2, tf.placeholder(tf.int32, [])])
    return [list(tf.get_static_value(x, partial=True)) for x in (stacked, sizes)]


@probe
def asserted_shapes_of_scalars(tf):
    scalar, pair = tf.constant(1), tf.ones([2, 2])
    claims = [[(scalar, (1,))], [(scalar, (2,))], [(scalar, ("n",)), (pair, ("n", 2))]]
    return [raised(tf.debugging.assert_shapes, claim) for claim in claims]


@probe
def parts_that_make_no_whole(tf):
    whole = private_module(tf, "python.ops.variables").PartitionedVariable
    parts = list(tf.get_variable("t", [4], partitioner=tf.fixed_size_partitioner(2)))
    given = [
        ([4], parts, [2]),
        ([4], [], [2]),
        ([5], parts, [2]),
        ([4], parts, [0]),
        ([1], [tf.Variable([1.0])], [1]),
    ]
    return [raised(whole, "t", shape, tf.float32, *others) for shape, *others in given]


@probe
def cached_reads_leave_the_task(tf):
    with tf.device("/job:ps/task:1"):
        return tf.Variable(1.0, caching_device="/job:worker", use_resource=True).value().device


@probe
def training_nodes_that_wait_for_checks(tf):
    x = tf.placeholder(tf.float32, name="x")
    with tf.control_dependencies([tf.check_numerics(x, "")]):
        passed = tf.identity(x)
    kept = tf.graph_util.remove_training_nodes(tf.negative(passed).graph.as_graph_def())
    return [(node.name, list(node.input)) for node in kept.node]


@probe
def ngram_splits_beyond_the_words(tf):
    options = {"separator": " ", "ngram_widths": [2], "left_pad": "", "right_pad": "", "pad_width": 0}
    options.update(data=["x", "y", "z"], preserve_short_sequences=False)
    return [attempt(run, tf, tf.raw_ops.StringNGrams(data_splits=[0, end], **options)[1]) for end in (3, 4)]


@cases.probe
def calls_of_a_function_with_its_own_seed(tf):
    tf.set_random_seed(9)
    noisy = defun(tf, tf.float32)(lambda x: x * tf.random_uniform([], seed=4))
    x = tf.placeholder_with_default(1.0, [])
    first = noisy(x)
    with tf.Session() as sess:
        drawn = [sess.run([first, second]) for second in [noisy(first)] for _ in range(2)]
    return drawn, run(tf, [first, tf.gradients(first, x)])


@probe
def calls_under_a_graph_seed_draw_differently(tf):
    tf.set_random_seed(1)
    functions = [defun(tf, func_name=name)(lambda: tf.random_uniform([])) for name in ("One", "Two")]
    calls = [function() for function in functions * 2]
    return [call.op.type for call in calls], len(set(run(tf, calls)))


@probe
def gradient_function_with_too_many_results(tf):
    gradient, x = defun(tf, tf.float32, tf.float32)(lambda x, dy: (x, dy)), tf.constant(1.0)
    return attempt(run, tf, tf.gradients(defun(tf, tf.float32, grad_func=gradient)(lambda v: v * v)(x), x))


@probe
def results_of_one_or_none(tf):
    single = collections.namedtuple("Single", "only")
    chosen = tf.cond(tf.constant(True), lambda: single(tf.constant(1)), lambda: single(tf.constant(2)))
    return tf.is_tensor(chosen), tf.py_func(lambda: None, [], [], stateful=False)


@probe
def graph_for_a_later_version(tf):
    return [
        raised(tf.import_graph_def, tf.GraphDef(versions={"producer": 900, "min_consumer": needed}))
        for needed in (12, 800)
    ]


@probe
def shapes_of_captured_variables(tf):
    weights, seen = tf.Variable(tf.ones([3, 2]), use_resource=True), []

    def body():
        seen.extend(static_shape(x) for x in (weights.read_value(), tf.gather(weights, [0])))
        return tf.reduce_sum(weights)

    return run(tf, defun(tf)(lambda: defun(tf)(body)())()), seen
