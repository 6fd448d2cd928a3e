import numpy as np

from tests.cases._variables import failure, for_both_kinds, names, nodes, started
from tests.harness import Cases, normal, raised, static_shape

cases = Cases()
both = for_both_kinds(cases)


@both
def creation(tf):
    made = [
        tf.Variable(1),
        tf.Variable([1, 2], dtype=tf.float64, trainable=False),
        tf.Variable(lambda: tf.ones([2, 0]), name="lazy", caching_device="/cpu:0"),
        tf.Variable(["a", "b"], name="lazy", collections=[tf.GraphKeys.LOCAL_VARIABLES, "mine"]),
        tf.Variable([1.0], validate_shape=False, name="exact/"),
        tf.Variable([1.0], shape=[1], synchronization=tf.VariableSynchronization.ON_READ),
    ]
    lists = [
        tf.global_variables(),
        tf.local_variables(),
        tf.trainable_variables("la"),
        tf.get_collection("mine"),
    ]
    sess = started(tf)
    sess.run(tf.local_variables_initializer())
    described = [[repr(v), v.trainable, v.initial_value.name, str(v.to_proto())] for v in made]
    return [nodes(tf), described, list(map(names, lists)), sess.run(made)]


@both
def bad_creation(tf):
    def in_branch():
        tf.cond(tf.constant(True), lambda: tf.Variable(tf.zeros([1])), lambda: tf.zeros([1]))

    return [
        failure("initial_value must be specified", tf.Variable),
        failure("initial_value must have a shape specified", tf.Variable, tf.placeholder(tf.float32)),
        failure("must be a list, tuple, or set", tf.Variable, 1, collections="a"),
        failure("must be a callable", tf.Variable, 1, constraint=1),
        failure("from inside a control-flow construct", in_branch),
        raised(tf.Variable, tf.constant(1), dtype=tf.float32),
    ]


@both
def bad_use(tf):
    v = tf.Variable([1.0, 2.0])
    return [
        failure("Incompatible type conversion", tf.convert_to_tensor, v, tf.int32),
        failure("not iterable", list, v),
        failure("has no attribute 'assign'", tf.assign, tf.constant(1), 2),
        failure("No default session", v.eval),
        [raised(use, v) for use in (len, bool, lambda v: v.__iadd__(1) if hasattr(v, "handle") else v + 1)],
        [raised(v.assign, [1.0]), raised(v.assign_add, 1.0), raised(v.scatter_add, [1.0])],
        [raised(v.assign, tf.constant([1, 2])), raised(v.set_shape, [2]), raised(v.count_up_to, 2)],
    ]


@both
def reads_and_updates(tf):
    v = tf.Variable([1.0, 2.0], name="v")
    steps = [
        v.read_value(),
        v.value(),
        2 * v + v[0],
        v.assign([3, 4]),
        v.assign_add([1, 1], name="more") + 1,
        v.assign_sub([2, 0], read_value=False),
        tf.assign_add(v, v),
        tf.assign_sub(v, tf.assign(v, [5, 6], name="first") / 2),
        v.scatter_sub(tf.IndexedSlices([1.0], [0])),
        v.scatter_nd_update([[1]], [9.0]),
        tf.is_variable_initialized(v),
    ]
    sess = started(tf)
    return [nodes(tf), names(steps), [sess.run(step) for step in steps]]


@both
def load_and_eval(tf):
    v = tf.Variable([1, 2])
    with tf.Session() as sess:
        v.load([3, 4])
        return [v.eval(), v.eval(sess), sess.run(v, {v: [5, 6]}), nodes(tf)]


@both
def uninitialized(tf):
    v, w = tf.Variable(1.0, name="v"), tf.Variable(2, name="w", collections=[tf.GraphKeys.LOCAL_VARIABLES])
    report, check = tf.report_uninitialized_variables(), tf.assert_variables_initialized()
    nothing = tf.report_uninitialized_variables([])
    sess = tf.Session()
    seen = [raised(sess.run, fetch) for fetch in (v, v + 1, v.assign(v + 1), check)]
    for variable in v, w:
        seen.append(sess.run(report))
        sess.run(variable.initializer)
    return [seen, sess.run([report, check, nothing]), report.name]


@both
def initialized_value(tf):
    v = tf.Variable(tf.random_normal([2], seed=1))
    w = tf.Variable(v.initialized_value() * 2)
    sess = started(tf)
    together = sess.run([v, w])
    v.load([1, 2], sess)
    sess.run(w.initializer)
    return [together, sess.run(w), tf.get_default_graph().version]


@cases.probe
def dependent_initial_value(tf):
    v = tf.Variable([1.0, 2.0], name="v")
    w = tf.Variable(tf.square(v) + v, name="w")
    same = tf.Variable(v, name="same")
    return [sorted(nodes(tf).replace("RefSwitch", "Switch").split()), started(tf).run([w, same])]


@both
def made_inside_control_flow(tf):
    def body(i, total):
        return i + 1, total + tf.get_variable("w", [], initializer=tf.ones_initializer()) * tf.Variable(2.0)

    total = tf.while_loop(lambda i, total: i < 3, body, [0, 0.0])[1]
    with tf.control_dependencies([total]):
        free = tf.Variable(1.0)
    return [names(tf.global_variables()), free.initializer.control_inputs, started(tf).run(total)]


@cases.probe
def assign_checks_shapes_when_run(tf):
    v, given = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32)
    sess = started(tf)
    phrase = "Assign requires shapes of both tensors to match. lhs shape= [2] rhs shape= [3]"
    return [
        raised(sess.run, v.assign_add(given), {given: [1, 2, 3]}),
        failure(phrase, sess.run, v.assign(given), {given: [1, 2, 3]}),
        sess.run(v),
    ]


@cases.probe
def resource_changes_shape(tf):
    v = tf.Variable([1.0], shape=[None], use_resource=True)
    sess = started(tf)
    return [
        repr(v),
        sess.run(v.assign([1.0, 2.0])),
        raised(sess.run, v.assign_add([1.0])),
        sess.run(tf.shape(v)),
    ]


@cases.probe
def assign_without_validation(tf):
    v = tf.Variable([1.0], validate_shape=False)
    grown = tf.assign(v, tf.concat([v, [2.0]], 0), validate_shape=False)
    sess = started(tf)
    return [static_shape(grown), sess.run(grown), sess.run(grown)]


@both
def count_up_to(tf):
    v = tf.Variable(0)
    count = tf.count_up_to(v, 2)
    sess = started(tf)
    return [sess.run(count), sess.run(count), failure("Reached limit of 2", sess.run, count), sess.run(v)]


@both
def from_proto(tf):
    with tf.name_scope("outer"):
        v = tf.Variable([1.0], trainable=False, aggregation=tf.VariableAggregation.MEAN)
    v._set_save_slice_info(tf.Variable.SaveSliceInfo("outer/whole", [3], [2], [1]))
    message = v.to_proto("outer")
    again = v.from_proto(message, "outer")
    sess = started(tf)
    return [
        [str(message), v.to_proto("other"), repr(again), type(again).__name__, again._save_slice_info.spec],
        [again.to_proto() == v.to_proto(), sess.run(again.assign_add([1])), sess.run(v)],
    ]


@cases.probe
def creators(tf):
    seen = []

    def creator(tag):
        def create(next_creator, **kwargs):
            seen.append([tag, sorted(kwargs), kwargs["name"], kwargs["trainable"]])
            return next_creator(**dict(kwargs, name=f"{kwargs['name']}_{tag}"))

        return create

    with tf.variable_creator_scope(creator("outer")), tf.variable_creator_scope(creator("inner")):
        made = [tf.Variable(1, name="a"), tf.get_variable("b", [])]
    return [seen, names([*made, tf.Variable(1)])]


@cases.probe
def resource_by_default(tf):
    tf.enable_resource_variables()
    try:
        made = [tf.Variable(1), tf.get_variable("a", []), tf.Variable(1, use_resource=False)]
        return [tf.resource_variables_enabled(), [v.op.type for v in made]]
    finally:
        tf.disable_resource_variables()


@both
def devices(tf):
    with tf.device(lambda op: "/job:ps" if op.type.startswith("Var") else "/job:worker"):
        v = tf.get_variable("v", [], initializer=tf.zeros_initializer())
        return [v.device, v.initializer.device, v.value().device, v.assign(1).op.device]


@both
def gradients(tf):
    v = tf.Variable(normal(3, 2))
    losses = [v * v, tf.square(tf.gather(v, [[0, 2], [0, 0]])), tf.square(tf.gather_nd(v, [[0, 1], [2, 0]]))]
    grads = [tf.gradients(loss, v)[0] for loss in losses]
    second = [tf.gradients(tf.convert_to_tensor(grad), v)[0] for grad in grads]
    values = started(tf).run([tf.convert_to_tensor(grad) for grad in grads + second])
    return [[type(grad).__name__ for grad in grads], values]


@cases.probe
def resource_gathers(tf):
    v = tf.Variable(normal(3, 2), use_resource=True, shape=[None, 2])
    picks = [
        v.sparse_read(1),
        v.sparse_read([[2], [0]]),
        v.sparse_read(np.zeros(0, "int64")),
        v.gather_nd([[1]]),
    ]
    sess = started(tf)
    return [
        [nodes(tf), list(map(static_shape, picks)), sess.run(picks)],
        sess.run(tf.convert_to_tensor(tf.gradients(picks, v)[0])),
        failure("indices[1] = 3 is not in [0, 3)", sess.run, v.sparse_read([0, 3])),
    ]


def scatter_probe(function, start, indices, updates):
    def probe(tf):
        v = tf.Variable(start)
        fed = tf.placeholder(tf.int32)
        update = getattr(tf, function)(v, fed, updates)
        sess = started(tf)
        return [update.name, raised(sess.run, update, {fed: indices}) or sess.run(v)]

    return probe


TABLE = normal(4, 2)
SCATTERS = {
    "update": ("scatter_update", TABLE, [[3], [0]], normal(2, 1, 2)),
    "update_strings": ("scatter_update", ["a", "b"], [1], ["c"]),
    "update_one_row": ("scatter_update", TABLE, 1, normal(2)),
    "add_repeated": ("scatter_add", TABLE, [1, 1, 3], normal(3, 2)),
    "add_nothing": ("scatter_add", TABLE, np.zeros(0), normal(0, 2)),
    "add_out_of_range": ("scatter_add", TABLE, [1, 4], normal(2, 2)),
    "add_wrong_shape": ("scatter_add", TABLE, [1, 2], normal(3, 3)),
    "sub_scalar": ("scatter_sub", TABLE, [1, 1], 2.0),
    "mul": ("scatter_mul", TABLE, [1, 1], normal(2, 2)),
    "div": ("scatter_div", TABLE, [1, 1], normal(2, 2)),
    "div_integers": ("scatter_div", [-7, 50, 9], [0, 1, 1], [2, -3, 4]),
    "min": ("scatter_min", TABLE, [1, 1], normal(2, 2)),
    "max": ("scatter_max", TABLE, [1, 1], normal(2, 2)),
    "nd_update": ("scatter_nd_update", TABLE, [[0, 1], [3, 0]], normal(2)),
    "nd_add_rows": ("scatter_nd_add", TABLE, [[1], [1]], normal(2, 2)),
    "nd_sub": ("scatter_nd_sub", TABLE, [[[0, 1], [0, 1]]], normal(1, 2)),
    "nd_out_of_range": ("scatter_nd_add", TABLE, [[0, 2]], normal(1)),
}
for name, row in SCATTERS.items():
    probe = scatter_probe(*row)
    probe.__name__ = f"scatter_{name}"
    both(probe)


@cases.probe
def batch_scatter_update(tf):
    v = tf.Variable(normal(2, 3, 2))
    updates = [
        tf.batch_scatter_update(v, [[0], [2]], normal(2, 1, 2)),
        v.batch_scatter_update(tf.IndexedSlices(normal(1, 3, 2), [1])),
        tf.batch_scatter_update(v, np.ones((2, 3, 1), "int64"), normal(2, 3, 1)),
    ]
    sess = started(tf)
    return [sess.run(update) for update in updates]
