import threading

import numpy as np

from tests.cases._variables import failure, for_both_kinds, names, nodes, started
from tests.harness import Cases, raised

cases = Cases()
both = for_both_kinds(cases)


def here(tf):
    """Everything about the current place that decides a name."""
    scope = tf.get_variable_scope()
    reuse = "auto" if scope.reuse is tf.AUTO_REUSE else scope.reuse
    return [scope.name, scope.original_name_scope, reuse, tf.get_default_graph().get_name_scope() or ""]


@cases.probe
def nesting(tf):
    seen = [here(tf)]
    for name in "a", "a", "b/c", "d/", "":
        with tf.name_scope("n"), tf.variable_scope(name):
            seen.append(here(tf))
            with tf.variable_scope("inner", reuse=tf.AUTO_REUSE):
                seen.append([here(tf), tf.get_variable("v", []).name, tf.Variable(1).name])
                with tf.variable_scope(""):
                    seen.append(here(tf))
    return seen


@cases.probe
def reentering(tf):
    root = tf.get_variable_scope()
    with tf.variable_scope("a"), tf.variable_scope("b", dtype=tf.float64) as kept:
        pass
    seen = []
    for target in kept, root:
        for options in {}, {"auxiliary_name_scope": False}, {"reuse": True}:
            with tf.variable_scope("other", reuse=tf.AUTO_REUSE), tf.variable_scope(
                target, **options
            ) as scope:
                seen.append([here(tf), scope is target, scope.dtype.name])
    with tf.variable_scope("plain", auxiliary_name_scope=False):
        seen.append(here(tf))
    with tf.name_scope("n"), tf.variable_scope(None, "plain", auxiliary_name_scope=False):
        seen.append(here(tf))
    return seen


@cases.probe
def one_context_entered_twice(tf):
    context, seen = tf.variable_scope("a"), []
    for _ in range(2):
        with context as scope:
            seen.append([scope.name, tf.no_op().name])
    return seen


@cases.probe
def default_names(tf):
    seen = []

    def layers():
        for _ in range(2):
            with tf.variable_scope(None, "layer"), tf.variable_scope(None, "inner"):
                seen.append(here(tf))

    layers()
    for _ in range(2):
        with tf.variable_scope("net") as net:
            layers()
            with tf.variable_scope(net):
                layers()
            layers()
    with tf.variable_scope(net):
        layers()
    for same in tf.get_variable_scope(), "":
        with tf.variable_scope(same):
            layers()
        layers()
    with tf.variable_op_scope([], None, "net"):
        layers()
    return seen


@cases.probe
def reuse_is_inherited(tf):
    seen = []
    modes = [None, False, True, tf.AUTO_REUSE]
    for outer in modes:
        for inner in modes:
            with tf.variable_scope("a", reuse=outer), tf.variable_scope("b", reuse=inner):
                seen.append(here(tf)[2])
    with tf.variable_scope("c") as scope:
        with tf.variable_scope(scope):
            tf.get_variable_scope().reuse_variables()
        seen.append(scope.reuse)
        scope.reuse_variables()
        seen.append(here(tf))
    return [seen, here(tf)]


@cases.probe
def bad_scopes(tf):
    def enter(*args, **kwargs):
        with tf.variable_scope(*args, **kwargs):
            pass

    return [
        failure("name_or_scope is required", enter, None),
        failure("name_or_scope must be a string or VariableScope", enter, 3),
        failure("reuse=True cannot be used without", enter, None, "a", reuse=True),
        [raised(enter, "a", reuse=reuse) for reuse in (0, 1, 2, "", "yes", np.True_, np.False_)],
        [raised(enter, "a b"), raised(enter, "a", auxiliary_name_scope=None), here(tf)],
    ]


@both
def sharing(tf):
    with tf.variable_scope("s"):
        v = tf.get_variable("v", [2])
        tf.Variable(1.0, name="plain")
        seen = [failure("Variable s/v already exists, disallowed. Did you mean", tf.get_variable, "v", [2])]
    with tf.variable_scope("s", reuse=True):
        seen += [
            [tf.get_variable("v") is v, tf.get_variable("v", [None]) is v],
            failure("Variable s/plain does not exist, or was not created with", tf.get_variable, "plain"),
            failure("but specified shape (3,) and found shape (2,)", tf.get_variable, "v", [3]),
            failure(
                "but specified dtype int32 and found dtype float32", tf.get_variable, "v", dtype=tf.int32
            ),
        ]
    with tf.variable_scope("s", reuse=tf.AUTO_REUSE) as scope:
        seen += [
            tf.get_variable("v") is v,
            tf.get_variable("plain", []).name,
            tf.get_local_variable("l", []).name,
        ]
    lists = [scope.global_variables(), scope.local_variables(), scope.trainable_variables()]
    return [seen, list(map(names, lists)), sorted(tf.get_default_graph().get_all_collection_keys())]


@both
def initial_values(tf):
    tf.set_random_seed(3)
    made = [
        tf.get_variable("a", [2, 3]),
        tf.get_variable("b", 2, tf.int32),
        tf.get_variable("c", (), tf.string),
        tf.get_variable("d", initializer=[1, 2]),
        tf.get_variable("e", dtype=tf.float64, initializer=np.ones(2)),
        tf.get_variable("f", initializer=lambda: tf.random_normal([2])),
        tf.get_variable("g", tf.TensorShape([2]), tf.float64, tf.ones_initializer),
        tf.get_variable("h", [2], initializer=lambda shape, dtype, partition_info: np.ones(shape)),
        tf.Variable(tf.truncated_normal([3])),
    ]
    with tf.variable_scope("s", initializer=tf.random_uniform_initializer(), dtype=tf.float64):
        made.append(tf.get_variable("i", [2]))
    return [nodes(tf), list(map(repr, made)), started(tf).run(made)]


@cases.probe
def bad_initializers(tf):
    return [
        failure("fully defined", tf.get_variable, "a"),
        failure("The initializer passed is not valid", tf.get_variable, "a", [None]),
        failure("An initializer for variable a of", tf.get_variable, "a", [], tf.complex64),
        failure("do not specify shape", tf.get_variable, "a", [1], initializer=[1.0]),
        failure("explicit dtype", tf.get_variable, "a", dtype=tf.int32, initializer=[1.5]),
    ]


@both
def regularizers(tf):
    def clip(value):
        return tf.maximum(value, 0)

    with tf.name_scope("n"), tf.variable_scope("s", regularizer=tf.reduce_sum, constraint=clip) as scope:
        v = tf.get_variable("a", initializer=[1.0, 2.0])
        tf.get_variable("b", initializer=1.0, regularizer=tf.no_regularizer)
        tf.get_variable("c", initializer=2.0, regularizer=tf.square, caching_device="/cpu:0")
        scope.reuse_variables()
        tf.get_variable("a")
    losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    return [nodes(tf), v.constraint is clip, started(tf).run(losses)]


@cases.probe
def custom_getters(tf):
    seen = []

    def scaling(factor):
        def getter(getter, name, *args, **kwargs):
            seen.append([factor, name, len(args), sorted(kwargs), kwargs["trainable"], kwargs["reuse"]])
            return getter(name, *args, **kwargs) * factor

        return getter

    def two_parts(getter, name, **kwargs):
        return getter(name + "/a", initializer=1.0) + getter(name + "/a", initializer=2.0)

    with tf.variable_scope("a", custom_getter=scaling(2)), tf.variable_scope(
        "b", custom_getter=scaling(3)
    ) as b:
        values = [tf.get_variable("v", initializer=1.0), tf.get_variable("w", custom_getter=two_parts)]
    with tf.variable_scope(b, custom_getter=scaling(5), reuse=True):
        values.append(tf.get_variable("v"))
    return [seen, nodes(tf), started(tf).run(values), raised(tf.get_variable, "x", custom_getter=1)]


@cases.probe
def threads_and_graphs(tf):
    graph, seen = tf.get_default_graph(), []

    def work():
        with graph.as_default():
            seen.extend([here(tf), raised(tf.get_variable, "s/v", [])])

    with tf.variable_scope("s"):
        v = tf.get_variable("v", [])
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        with tf.Graph().as_default():
            seen.append(tf.get_variable("v", []).name)
            with tf.variable_scope("t", values=[v]):
                seen.append(tf.get_variable("v", []).name)
    return seen


@both
def partitioned(tf):
    tf.set_random_seed(1)
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(2), regularizer=tf.reduce_sum):
        made = [
            tf.get_variable("a", [5, 2]),
            tf.get_variable("b", initializer=tf.range(3.0)),
            tf.get_variable("c", [1], initializer=np.ones(1, "float32")),
            tf.get_variable("d", [2, 3], partitioner=tf.fixed_size_partitioner(2, axis=1)),
        ]
        scalar = tf.get_variable("e", [])
    made.append(tf.create_partitioned_variables([4], [2], tf.zeros_initializer()))
    with tf.variable_scope("s", reuse=True):
        shared = tf.get_variable("a") is made[0]
    wholes = [tf.convert_to_tensor(whole) for whole in made]
    updates = made[0].assign(np.ones((5, 2), "float32")) + made[1].assign_add([[1.0, 1.0], [2.0]])
    specs = [
        [part._save_slice_info.full_name, part._save_slice_info.spec] for whole in made for part in whole
    ]
    sess = started(tf)
    return [nodes(tf), specs, shared, scalar.name, sess.run(wholes), sess.run(updates)]


@cases.probe
def bad_partitions(tf):
    def make(name, partitions, shape=(4, 4)):
        tf.get_variable(name, shape, partitioner=lambda shape, dtype: partitions)

    make("parts", [2, 1])
    tf.get_variable("whole", [4, 4])
    return [
        failure("along one dimension", make, "a", [2, 2]),
        failure("does not match the Variable's rank", make, "a", [2]),
        failure("zero partitions", make, "a", [0, 1]),
        failure("must be fully defined", make, "a", [1], None),
        failure("already exists", make, "parts", [2, 1]),
        failure("an unpartitioned version", make, "whole", [2, 1]),
        failure("No partitioner was provided", tf.get_variable, "parts", [4, 4]),
    ]


@cases.probe
def partitioners(tf):
    choices = [
        tf.fixed_size_partitioner(5),
        tf.variable_axis_size_partitioner(1000),
        tf.variable_axis_size_partitioner(100, axis=1, max_shards=9),
        tf.min_max_variable_partitioner(50),
        tf.min_max_variable_partitioner(50, axis=1, min_slice_size=100),
    ]
    tables = [
        ([100, 30], tf.float32),
        ([1000, 1000], tf.float32),
        ([7, 3], tf.string),
        ([3, 500], tf.float64),
    ]
    return [
        [choice(shape=tf.TensorShape(shape), dtype=dtype) for choice in choices] for shape, dtype in tables
    ]


@cases.probe
def templates(tf):
    def scaled(x, start):
        tf.get_local_variable("calls", [])
        with tf.variable_scope(None, "layer"):
            return x * tf.get_variable("w", initializer=start)

    with tf.variable_scope("made"):
        options = [{}, {}, {"create_scope_now_": True}, {"unique_name_": "exact"}]
        made = [tf.make_template("t", scaled, start=2.0, **option) for option in options]
    seen = [[template.variable_scope_name, template.variables] for template in made]
    for scope in "first", "second":
        with tf.variable_scope(scope):
            seen.append(names([template(1.0) for template in made]))
    for template in made:
        scope = template.variable_scope
        seen.append([scope.name, scope.reuse])
        seen.append(list(map(names, [template.variables, template.trainable_variables])))
    careless = tf.make_template("careless", lambda: tf.Variable(1.0))
    careless()
    return [seen, failure("Trainable variable created when calling a template", careless)]


@both
def global_step(tf):
    before = tf.train.get_global_step()
    with tf.name_scope("n"), tf.variable_scope("s"):
        step = tf.train.get_or_create_global_step()
    sess = started(tf)
    sess.run(step.assign_add(3))
    return [
        [before, repr(step), step.trainable, tf.train.get_or_create_global_step() is step],
        [tf.train.global_step(sess, step), failure("already exists", tf.train.create_global_step)],
        [raised(tf.train.assert_global_step, x) for x in (1, tf.constant(1.0), tf.constant([1]))],
    ]


@cases.probe
def global_step_found_by_name(tf):
    tf.Variable(0, name="global_step")
    return repr(tf.train.get_or_create_global_step())
