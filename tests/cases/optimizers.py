import numpy as np

from tests.harness import Cases, normal, raised, uniform

cases = Cases()

OPTIMIZERS = {
    "descent": lambda train, step: train.GradientDescentOptimizer(0.1),
    "momentum": lambda train, step: train.MomentumOptimizer(lambda: 0.1, 0.9),
    "nesterov": lambda train, step: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adam": lambda train, step: train.AdamOptimizer(0.1, 0.8, 0.9, 0.01),
    "rmsprop": lambda train, step: train.RMSPropOptimizer(0.1, momentum=0.5, epsilon=0.1),
    "centered": lambda train, step: train.RMSPropOptimizer(0.1, 0.8, 0.5, 0.1, centered=True),
    "adagrad": lambda train, step: train.AdagradOptimizer(0.1, 0.3),
    "adagrad_da": lambda train, step: train.AdagradDAOptimizer(0.1, step, 0.2, 0.4, 0.3),
    "adadelta": lambda train, step: train.AdadeltaOptimizer(0.5, 0.8, 0.01),
    "ftrl": lambda train, step: train.FtrlOptimizer(0.5, -0.5, 0.2, 0.7, 0.3),
    "ftrl_shrinkage": lambda train, step: train.FtrlOptimizer(
        0.5, -0.3, 0.2, 0.1, 0.3, False, "F", "a", "l", 0.2
    ),
    "proximal": lambda train, step: train.ProximalGradientDescentOptimizer(0.1, 2.0, 0.3),
    "proximal_adagrad": lambda train, step: train.ProximalAdagradOptimizer(0.1, 0.2, 2.0, 0.3),
}


def _state_after(tf, train, steps=3):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(steps):
            sess.run(train)
        return sess.run({variable.name: variable for variable in tf.global_variables()})


def _names(variables):
    return [variable.name for variable in variables]


def _trains(tf, make):
    """One step updates a ref and a resource variable with dense gradients, and two more with sparse ones."""
    step = tf.train.get_or_create_global_step()
    variables = [tf.Variable(normal(3, 2, seed=i), use_resource=i % 2 == 1, name=f"v{i}") for i in range(4)]
    rows = variables[:2] + [tf.gather(table, [2, 0, 2]) for table in variables[2:]]
    loss = tf.add_n([tf.reduce_sum(tf.square(x - normal(3, 2, seed=9))) for x in rows])
    optimizer = make(tf.train, step)
    train = optimizer.minimize(loss, step)
    return {
        "train": [train.name, train.type],
        "updates": [op.name for op in tf.get_default_graph().get_operations() if "Apply" in op.type],
        "slots": {name: optimizer.get_slot(variables[0], name).name for name in optimizer.get_slot_names()},
        "variables": _names(optimizer.variables()),
        "state": _state_after(tf, train),
    }


for _name, _make in OPTIMIZERS.items():
    cases.probe(lambda tf, make=_make: _trains(tf, make), _name)

# The ops that no optimizer here emits: how many variables each takes, its other inputs, its attributes.
GRAD = normal(3, 2)
ROWS = {"grad": GRAD, "indices": [1, 0, 1]}
ADAM = {"beta1_power": 0.7, "lr": 0.1, "beta1": 0.8, "beta2": 0.9, "epsilon": 0.01, "grad": GRAD}
SIGN = {"lr": 0.1, "sign_decay": 0.7, "beta": 0.8, "grad": GRAD}
RAW_OPS = [
    ("ApplyAdaMax", "var m v", ADAM),
    ("ApplyAdam", "var m v", dict(ADAM, beta2_power=0.6, use_nesterov=True)),
    ("ResourceApplyAdamWithAmsgrad", "var m v vhat", dict(ADAM, beta2_power=0.6)),
    ("ApplyAddSign", "var m", dict(SIGN, alpha=1.5)),
    ("ResourceApplyPowerSign", "var m", dict(SIGN, logbase=1.5)),
    ("ResourceApplyKerasMomentum", "var accum", {"lr": 0.1, "grad": GRAD, "momentum": 0.8}),
    ("ResourceSparseApplyKerasMomentum", "var accum", dict(ROWS, lr=0.1, momentum=0.8, use_nesterov=True)),
    ("ApplyAdagrad", "var accum", {"lr": 0.1, "grad": GRAD, "update_slots": False}),
    ("SparseApplyAdagradV2", "var accum", dict(ROWS, lr=0.1, epsilon=0.2)),
]


def _raw_update(tf, op_type, names, arguments):
    is_resource = op_type.startswith("Resource")
    state = {}
    for name in names.split():
        variable = tf.Variable(uniform(3, 2, seed=name), name=name, use_resource=is_resource)
        state[name] = variable.handle if is_resource else variable
    return _state_after(tf, getattr(tf.raw_ops, op_type)(**state, **arguments), 2)


for _row in RAW_OPS:
    cases.probe(lambda tf, row=_row: _raw_update(tf, *row), _row[0])


@cases.probe(tolerance=5e-3)
def other_types_and_unknown_shapes(tf):
    variables = [tf.Variable(normal(2, dtype=dtype), name=dtype) for dtype in ("float16", "float64")]
    loose = tf.Variable(tf.placeholder_with_default(normal(2), None), validate_shape=False, name="loose")
    pairs = [(variable * 0.5, variable) for variable in [*variables, loose]]
    return _state_after(tf, tf.train.RMSPropOptimizer(0.1).apply_gradients(pairs))


@cases.probe
def bad_updates_change_nothing(tf):
    table = tf.Variable(normal(3, 2))
    rows, grad = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32)
    optimizer = tf.train.AdagradOptimizer(0.1)
    sparse = optimizer.apply_gradients([(tf.IndexedSlices(grad, rows), table)])
    dense = optimizer.apply_gradients([(grad, table)])
    with tf.Session() as sess:
        errors = [raised(sess.run, dense, {grad: normal(3, 2)})]
        sess.run(tf.global_variables_initializer())
        errors.append(raised(sess.run, sparse, {rows: [3], grad: normal(1, 2)}))
        errors.append(raised(sess.run, sparse, {rows: [1], grad: normal(1, 3)}))
        errors.append(raised(sess.run, sparse, {rows: [], grad: normal(0, 2)}))
        errors.append(raised(sess.run, dense, {grad: normal(2)}))
        return errors, sess.run(table)


@cases.probe
def slot_names_in_scopes(tf):
    with tf.variable_scope("outer"), tf.name_scope("inner"):
        loss = tf.get_variable("v", []) * tf.Variable(1.0, name="u")
        trains = [tf.train.AdamOptimizer().minimize(loss) for _ in range(2)]
    with tf.variable_scope("outer", reuse=True):
        error = raised(tf.train.MomentumOptimizer(0.1, 0.9).minimize, loss)
    return _names(tf.global_variables()), _names(trains), tf.get_collection("train_op") == trains, error


@cases.probe
def slots_of_partitioned_variables(tf):
    with tf.variable_scope("scope", partitioner=tf.fixed_size_partitioner(2)):
        loss = tf.reduce_sum(tf.get_variable("v", [5, 2]))
        tf.train.AdagradOptimizer(0.1).minimize(loss)
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    return [(v.name, v._save_slice_info.full_name, v._save_slice_info.spec) for v in tf.global_variables()]


@cases.probe
def gates_constraints_and_loss_weights(tf):
    a = tf.Variable([1.0, 2.0], name="a", constraint=tf.abs)
    b = tf.Variable(3.0, name="b", constraint=lambda x: tf.maximum(x, 2.5), use_resource=True)
    tf.Variable(0.0, name="unused")
    optimizer = tf.train.GradientDescentOptimizer(tf.Variable(0.5, False, name="rate"))
    weights = tf.constant([1.0, 0.25])
    return _state_after(tf, optimizer.minimize(a * b, gate_gradients=optimizer.GATE_GRAPH, grad_loss=weights))


@cases.probe
def loss_function(tf):
    used, _ = (tf.Variable(2.0, name=name, use_resource=True) for name in ("used", "unused"))
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    pairs = optimizer.compute_gradients(lambda: used * used)
    return _names(var for _, var in pairs), _state_after(tf, optimizer.apply_gradients(pairs))


@cases.probe
def subclass_with_slots(tf):
    class Signed(tf.train.Optimizer):
        def _create_slots(self, var_list):
            self._create_non_slot_variable(1.0, "scale", var_list[0])
            for var in var_list:
                self._zeros_slot(var, "total", self._name)
                self._get_or_make_slot(var, tf.ones(var.shape), "spare", "Spare")

        def _prepare(self):
            self._scale = self._get_non_slot_variable("scale", tf.get_default_graph())

        def _apply_dense(self, grad, var):
            return tf.assign_sub(var, self._scale * tf.sign(tf.assign_add(self.get_slot(var, "total"), grad)))

        def _apply_sparse(self, grad, var):
            return tf.scatter_update(var, grad.indices, grad.values * self._scale)

        def _finish(self, update_ops, name_scope):
            with tf.control_dependencies(update_ops):
                return tf.group(tf.assign(self._scale, self._scale / 2), name=name_scope)

    dense, table = tf.Variable(normal(2), name="dense"), tf.Variable(normal(3, 2), name="table")
    loss = tf.reduce_sum(tf.gather(table, [1, 2, 1]) * normal(3, 2)) + tf.reduce_sum(dense * normal(2))
    return _state_after(tf, Signed(False, "Signed").minimize(loss))


@cases.probe
def subclass_that_only_applies(tf):
    class Plain(tf.train.Optimizer):
        def __init__(self):
            self.rate = 0.1

        def apply_gradients(self, grads_and_vars, global_step=None, name=None):
            return tf.group([var.assign(var - self.rate * grad) for grad, var in grads_and_vars], name=name)

    return _state_after(tf, Plain().minimize(tf.square(tf.Variable(1.0))))


@cases.probe
def trains_in_a_branch_and_a_loop(tf):
    weight = tf.Variable(1.0, name="weight", use_resource=True)

    def train():
        return tf.train.AdamOptimizer(0.1).apply_gradients([(weight * 2, weight)])

    def body(count):
        with tf.control_dependencies([tf.cond(count > 0, train, tf.no_op)]):
            return count + 1

    return _state_after(tf, tf.while_loop(lambda count: count < 3, body, [0], parallel_iterations=1), 2)


@cases.probe
def mistakes(tf):
    descent, one = tf.train.GradientDescentOptimizer(0.1), tf.constant(1.0)
    errors = [raised(descent.minimize, one)]
    weight, limited = tf.Variable(1.0), tf.Variable([1.0], constraint=tf.abs)
    return errors + [
        raised(descent.minimize, one),
        raised(descent.minimize, tf.Variable(1) * 2),
        raised(descent.minimize, weight * 2, gate_gradients=5),
        raised(descent.apply_gradients, []),
        raised(descent.apply_gradients, [(None, weight)]),
        raised(descent.apply_gradients, [(object(), weight)]),
        raised(descent.apply_gradients, [(one, one)]),
        raised(descent.apply_gradients, [([1.0, 2.0], weight)]),
        raised(descent.apply_gradients, [(np.float64(1), weight)]),
        raised(descent.apply_gradients, [(one, weight)], 3),
        raised(descent.apply_gradients, [(tf.IndexedSlices(tf.ones([1]), tf.constant([0])), limited)]),
        raised(tf.train.GradientDescentOptimizer([0.1]).minimize, weight * 2),
        raised(tf.train.Optimizer(False, "Base").minimize, weight * 2),
        raised(tf.train.Optimizer, False, ""),
        raised(tf.train.AdagradOptimizer, 0.1, 0.0),
        raised(tf.train.FtrlOptimizer, 0.1, 0.5),
        raised(tf.train.FtrlOptimizer, 0.1, l2_regularization_strength=-1.0),
    ]
