"""tf.contrib.opt, HParams, and clusters."""

import tempfile

import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()
OPTIMIZERS = {
    "AdamW": lambda tf, opt: opt.AdamWOptimizer(0.1, 0.05),
    "MomentumW": lambda tf, opt: opt.MomentumWOptimizer(0.1, 0.05, 0.8),
    "RMSPropW": lambda tf, opt: opt.extend_with_decoupled_weight_decay(tf.train.RMSPropOptimizer)(
        0.1, learning_rate=0.05
    ),
    "LazyAdam": lambda tf, opt: opt.LazyAdamOptimizer(0.05),
    "Nadam": lambda tf, opt: opt.NadamOptimizer(0.05),
    "AdaMax": lambda tf, opt: opt.AdaMaxOptimizer(0.05),
    "LARS": lambda tf, opt: opt.LARSOptimizer(0.05, weight_decay=0.1, eeta=0.3, skip_list=["bias"]),
    "AddSign": lambda tf, opt: opt.AddSignOptimizer(0.3, 1.5, sign_decay_fn=lambda step: 0.5),
    "PowerSign": lambda tf, opt: opt.PowerSignOptimizer(0.3, 2.0),
    "MovingAverage": lambda tf, opt: opt.MovingAverageOptimizer(tf.train.AdagradOptimizer(0.1), 0.6),
    "VariableClipping": lambda tf, opt: opt.VariableClippingOptimizer(
        tf.train.GradientDescentOptimizer(0.1), {v: [1] for v in tf.trainable_variables()[:2]}, 0.5
    ),
}


def model(tf, use_resource=False, linear=False):
    """In TensorFlow weight decay races with the gradients, unless the loss is linear."""
    rows = tf.placeholder(tf.int32, [2])
    table, weights, bias = (
        tf.Variable(normal(*shape), name=name, use_resource=use_resource)
        for name, shape in (("table", (3, 2)), ("weights", (2, 2)), ("bias", (2,)))
    )
    if linear:
        return rows, sum(tf.reduce_sum(x * [1, -2]) for x in (tf.gather(table, rows), weights, bias))
    return rows, tf.reduce_sum(tf.sin(tf.matmul(tf.gather(table, rows), weights) + bias))


def train(tf, sess, step, rows):
    sess.run(tf.global_variables_initializer())
    for chosen in ([0, 1], [2, 2], [0, 2]):
        sess.run(step, {rows: chosen})
    return {v.name: sess.run(v) for v in tf.global_variables()}


for name, make in OPTIMIZERS.items():
    for use_resource in [False] if "Sign" in name else [False, True]:

        def probe(tf, make=make, name=name, use_resource=use_resource):
            rows, loss = model(tf, use_resource, linear=name.endswith("W"))
            step = make(tf, tf.contrib.opt).minimize(loss)
            with tf.Session() as sess:
                return train(tf, sess, step, rows)

        cases.probe(probe, f"{name}, resource {use_resource}", 1e-4, compiled=name in ("AdamW", "Nadam"))


@cases.probe(tolerance=1e-4)
def chosen_variables_decay(tf):
    rows, loss = model(tf, linear=True)
    optimizer, chosen = tf.contrib.opt.AdamWOptimizer(0.3), tf.trainable_variables("w")
    step = optimizer.apply_gradients(optimizer.compute_gradients(loss), decay_var_list=chosen)
    with tf.Session() as sess:
        return train(tf, sess, step, rows)


@cases.probe
def swapping_saver(tf):
    rows, loss = model(tf)
    optimizer = OPTIMIZERS["MovingAverage"](tf, tf.contrib.opt)
    early, step = raised(optimizer.swapping_saver), optimizer.minimize(loss)
    with tf.Session() as sess:
        train(tf, sess, step, rows)
        path = optimizer.swapping_saver().save(sess, tempfile.mkdtemp() + "/model", write_meta_graph=False)
    saved = {name: tf.train.load_variable(path, name) for name, _ in tf.train.list_variables(path)}
    return [early, saved, raised(optimizer.swapping_saver, tf.trainable_variables())]


@cases.probe(tolerance=2e-3)
def scipy_interface(tf):
    point, other, unused = tf.Variable([3.0, 4.0]), tf.Variable(2.0), tf.Variable(5.0)
    target = tf.placeholder(tf.float32)
    loss = tf.reduce_sum(tf.square(point - target)) + tf.square(other + 1)
    problems = [
        {"var_to_bounds": {point: ([1.5, -9], 9)}, "options": {"maxiter": 50}},
        {"equalities": [point[0] - 2 * point[1]], "inequalities": [other - 1], "method": "SLSQP"},
    ]
    results, losses, steps = [], [], []
    with tf.Session() as sess:
        for problem in problems:
            sess.run(tf.global_variables_initializer())
            interface = tf.contrib.opt.ScipyOptimizerInterface(loss, **problem)
            interface.minimize(sess, {target: 1}, [loss], steps.append, losses.append)
            results.append(sess.run([point, other, unused]))
    return [results, losses[0], np.shape(steps[0])]


@cases.probe(compiled=False)
def interrupted_scipy_optimizer(tf):
    point, losses = tf.Variable([3.0, -1.0]), []
    loss = tf.reduce_sum(point**4)

    def stop_at_third(value):
        losses.append(value)
        if len(losses) == 3:
            raise TimeoutError

    with tf.Session() as sess:
        sess.run(point.initializer)
        minimize = tf.contrib.opt.ScipyOptimizerInterface(loss).minimize
        return raised(minimize, sess, fetches=[loss], loss_callback=stop_at_third), sess.run(point)


def settings(tf):
    return tf.contrib.training.HParams(a=1, f=0.5, s="x", b=True, l=[1, 2], n=None, words=["p"])


@cases.probe
def hparams(tf):
    def outcome(change, *args):
        changed = settings(tf)
        return raised(getattr(changed, change), *args) or str(changed)

    texts = [
        "a=2,f=3",
        "a=2.5",
        "b=false",
        "b=0",
        "b=yes",
        "l=[3,4 5]",
        "l=3",
        "l[1]=7",
        "a=[1]",
        "z=1",
        "a=1,a=2",
    ]
    texts += ["s=a b/c.d", "s=", "words=[a, b]", "a=3, f=-.5e+3,", "a", "", "l=[]"]
    values = [
        ("a", 2.0),
        ("a", "2"),
        ("a", True),
        ("f", 1),
        ("s", 1),
        ("b", 1),
        ("l", (1,)),
        ("n", 3),
        ("z", 1),
    ]
    given = settings(tf)
    return {
        "parsed": [outcome("parse", text) for text in texts] + [outcome("parse_json", '{"a": 3, "l": [1]}')],
        "set": [outcome("set_hparam", *pair) for pair in values],
        "added": [
            outcome("add_hparam", *pair) for pair in (("a", 1), ("e", []), ("values", 1), ("e", (1, 2)))
        ],
        "deleted": [outcome("del_hparam", name) for name in "aq"],
        "shown": [repr(given), given.to_json(), given.values(), "a" in given],
        "got": [given.get("f", 2), given.get("z", 3), raised(given.get, "a", "s")],
        "indexed": tf.contrib.training.parse_values("l[1]=1,q=2", {"l": int}, True),
    }


@cases.probe
def cluster_spec(tf):
    cluster = tf.train.ClusterSpec({"worker": {1: "b:2", 3: "c:3"}, "ps": ["a:1"]})
    again = tf.train.ClusterSpec(cluster.as_cluster_def())
    return [
        [cluster.jobs, again.as_dict(), again == cluster, bool(tf.train.ClusterSpec({}))],
        [cluster.job_tasks("worker"), cluster.num_tasks("worker"), cluster.task_indices("worker")],
        [
            cluster.task_address("ps", 0),
            raised(cluster.task_address, "ps", 1),
            raised(cluster.num_tasks, "chief"),
        ],
        [raised(tf.train.ClusterSpec, wrong) for wrong in (3, {"ps": "a:1"})],
    ]


@cases.probe
def device_setter(tf):
    def devices(**settings):
        with tf.device(tf.train.replica_device_setter(**settings)):
            made = [tf.Variable(tf.zeros([size]), use_resource=size == 2) for size in (9, 2, 1)]
            for device in ("/cpu:0", "/job:worker", "/job:ps/task:5"):
                with tf.device(device):
                    made.append(tf.Variable(1.0))
            return [x.device for x in made + [made[0] + 1, made[0].assign_add(tf.ones([9]))]]

    training = tf.contrib.training
    return [
        devices(),
        devices(ps_tasks=2, worker_device="/job:worker/task:1"),
        devices(cluster={"ps": ["a", "b", "c"]}, ps_device="/job:ps/cpu:0", merge_devices=False),
        devices(
            ps_tasks=2,
            ps_ops=["VariableV2"],
            ps_strategy=training.GreedyLoadBalancingStrategy(2, training.byte_size_load_fn),
        ),
    ]


@cases.probe
def sync_replicas(tf):
    with tf.device(tf.train.replica_device_setter(2, worker_device="/job:worker/task:1")):
        step, dense, table = tf.train.get_or_create_global_step(), tf.Variable(1.0), tf.Variable([1.0, 2.0])
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.AdagradOptimizer(0.1), 3, 2)
        too_early = raised(optimizer.get_chief_queue_runner), raised(optimizer.minimize, dense * dense)
        train = optimizer.minimize(dense * tf.gather(table, 1), step)
    shared = [op for op in tf.get_default_graph().get_operations() if "shared_name" in op.node_def.attr]
    return [
        too_early,
        raised(optimizer.get_init_tokens_op, 0),
        train.device,
        optimizer.get_slot_names(),
        [[x.name, x.device] for x in tf.global_variables() + tf.local_variables()],
        [[op.get_attr("shared_name"), op.device] for op in shared if "Accumulator" in op.type],
    ]
