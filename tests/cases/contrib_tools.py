"""Small packages of contrib: warping, integration, loss scaling, copying and matching graphs, k-means."""

import glob
import tempfile

import numpy as np

from tests.harness import Cases, normal, private_module, raised, uniform

cases = Cases()
probe = cases.probe(compiled=False, tolerance=1e-4)
POINTS = np.float32([[0, 0], [0, 1], [5, 5], [5, 7], [-9, 2]])


@cases.probe(tolerance=1e-4)
def resampler(tf):
    data, warp = tf.constant(normal(2, 3, 4, 2)), tf.constant(uniform(2, 3, 2, 2, low=-1.5, high=4.5))
    result = tf.contrib.resampler.resampler(data, warp)
    slopes = list(map(tf.convert_to_tensor, tf.gradients(result * result, [data, warp])))
    return tf.Session().run([result, slopes]), result.shape.as_list()


@probe
def differential_equations(tf):
    rate, times, solve = tf.constant(0.7, tf.float64), [0.0, 0.4, 1.5], tf.contrib.integrate

    def slope(y, t):
        return tf.stack([y[1], -rate * y[0] + tf.sin(t)])

    start = np.array([1.0, 0.0])
    adaptive, info = solve.odeint(slope, start, times, full_output=True)
    fixed = [
        solve.odeint_fixed(slope, start, times, dt, way) for dt, way in ((None, "rk4"), (0.3, "midpoint"))
    ]
    limited = solve.odeint(slope, start, times, method="dopri5", options={"max_num_steps": 1})
    run = tf.Session().run
    faults = [raised(run, limited), raised(run, solve.odeint(slope, start, times[::-1]))]
    return (
        run([adaptive, fixed, tf.gradients(fixed, rate), tf.gradients(adaptive, rate)]),
        sorted(info),
        faults,
    )


@probe
def loss_scaling(tf):
    scaling, weight, x = tf.contrib.mixed_precision, tf.Variable(1.0), tf.placeholder(tf.float32, [])
    manager = scaling.ExponentialUpdateLossScaleManager(8, 2, 2, decr_ratio=0.1)
    step = scaling.LossScaleOptimizer(tf.train.MomentumOptimizer(0.1, 0.5), manager).minimize(weight * x)
    sess, seen = tf.Session(), []
    sess.run(tf.global_variables_initializer())
    for value in (1, 2, np.inf, 1, np.nan, 1, np.inf, np.inf, 1):
        sess.run(step, {x: value})
        seen.append(np.float32(sess.run(tf.global_variables())))
    return seen, [variable.name for variable in tf.global_variables()]


@probe
def nn_functions(tf):
    nn, x = tf.contrib.nn, tf.constant(normal(2, 3))
    drawn = [1, 3], [[0.5], [0.2]], [0.3, 0.4]
    loss = nn.sampled_sparse_softmax_loss(
        tf.constant(normal(4, 3)), tf.zeros(4), tf.constant([[0], [3]]), x, 2, 4, drawn
    )
    return tf.Session().run([nn.alpha_dropout(x, 0.6, seed=1), nn.scaled_softplus(x, 0.3, 1.0), loss])


@probe
def nested_callback(tf):
    result = tf.contrib.framework.py_func(
        lambda pair, by: {"sum": (pair[0] + pair[1]) * by},
        [(tf.ones([2]), tf.ones([2]))],
        {"by": 3.0},
        {"sum": tf.float32},
        lambda pair, by: {"sum": pair[0].shape},
    )
    return tf.Session().run(result), result["sum"].shape.as_list()


@probe
def copying_to_another_graph(tf):
    copier, graph = tf.contrib.copy_graph, tf.Graph()
    weight, x = tf.Variable(2.0, name="weight"), tf.placeholder(tf.float32, name="x")
    y = weight * x
    copied = copier.copy_variable_to_graph(weight, graph, "copy")
    first, second = (copier.copy_op_to_graph(z, graph, [copied], "copy") for z in (y, y + x))
    sess = tf.Session(graph=graph)
    sess.run(copied.initializer)
    values = sess.run([first, second], {copier.get_copied_op(x, graph, "copy"): 4})
    return (
        values,
        [op.name for op in graph.get_operations()],
        len(graph.get_collection("trainable_variables")),
    )


@probe
def matching(tf):
    matcher = private_module(tf, "contrib.quantize.python.graph_matcher")
    x = tf.placeholder(tf.float32, name="x")
    tf.add_n([tf.tanh(2 * x), tf.sigmoid(tf.exp(x) * 3), tf.tanh(x * x), tf.tanh(-x)])
    scaled = matcher.OpTypePattern(
        "Mul", inputs=[matcher.OpTypePattern("*", "source"), "Const"], ordered_inputs=False
    )
    pattern = matcher.OpTypePattern(
        "Tanh|Sigmoid", inputs=[matcher.OneofPattern([scaled, matcher.OpTypePattern("Neg")])]
    )
    matches = matcher.GraphMatcher(pattern).match_graph(x.graph)
    return [
        [getattr(x, "name", None) for x in (m.get_op(pattern), m.get_tensor(scaled), m.get_op("source"))]
        for m in matches
    ]


@probe
def graph_summary(tf):
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        with tf.contrib.summary.create_file_writer(folder).as_default():
            written = tf.contrib.summary.graph(
                tf.constant(tf.GraphDef(node=[{"name": "n"}]).SerializeToString()), 3
            )
            sess.run(tf.contrib.summary.summary_writer_initializer_op())
            sess.run(written)
            sess.run(tf.contrib.summary.flush())
        return [
            [x.step, x.graph_def] for x in tf.train.summary_iterator(*glob.glob(f"{folder}/*")) if x.graph_def
        ]


@probe
def k_means(tf):
    def once():
        return {"x": tf.train.limit_epochs(tf.constant(POINTS), 1)}

    with tempfile.TemporaryDirectory() as folder:
        model = tf.contrib.factorization.KMeansClustering(
            3, folder, "kmeans_plus_plus", use_mini_batch=False, relative_tolerance=1e-3
        )
        model.train(lambda: tf.constant(POINTS))
        centres = model.cluster_centers()
        own = centres[list(model.predict_cluster_index(once))]
        nearest = private_module(tf, "contrib.factorization.python.ops.clustering_ops").nearest_neighbors
        return (
            own,
            model.score(once),
            model.get_variable_names(),
            list(tf.Session().run(nearest(POINTS, POINTS[1:] + 0.25, 2))),
        )


@probe
def extended_estimator(tf):
    more = tf.contrib.estimator

    def model(features, labels, mode):
        y = features["x"] * tf.get_variable("weight", initializer=1.0)
        optimizer = more.TowerOptimizer(
            more.clip_gradients_by_norm(tf.train.GradientDescentOptimizer(1.0), 0.25)
        )
        loss = tf.reduce_sum(y)
        return tf.estimator.EstimatorSpec(
            mode, {"y": y}, loss, optimizer.minimize(loss, tf.train.get_global_step())
        )

    def examples():
        return {"x": tf.constant([2.0]), "id": tf.constant(["a"])}

    with tempfile.TemporaryDirectory() as folder:
        estimator = more.forward_features(
            tf.estimator.Estimator(more.replicate_model_fn(model), folder), "id"
        )
        return next(estimator.train(examples, steps=2).predict(examples))


@probe
def functional_loops(tf):
    class Decaying:
        output_size = 2

        def zero_state(self, batch_size, dtype):
            return tf.zeros([batch_size, 2])

        def __call__(self, inputs, state):
            return inputs + state, inputs + state / 2

    x, loops = tf.constant(normal(2, 3, 2)), tf.contrib.recurrent
    cells = [tf.nn.rnn_cell.BasicRNNCell(2) for _ in range(2)]
    both = loops.bidirectional_functional_rnn(
        *cells, x, dtype=tf.float32, sequence_length=tf.constant([3, 2])
    )
    sess = tf.Session()
    sess.run([v.assign(normal(*v.shape.as_list(), seed=v.name)) for v in tf.global_variables()])
    return sess.run([loops.functional_rnn(Decaying(), x), both])


@probe
def random_forest(tf):
    """The splits are random, so this compares how the trees start and that they learn."""
    forests = private_module(tf, "contrib.tensor_forest.python.tensor_forest")
    resources = private_module(tf, "python.ops.resources")
    x = uniform(400, 3)
    labels = np.int32(x[:, 1] > 0.4) + (x[:, 1] > 0.7)
    params = forests.ForestHParams(5, 30, split_after_samples=20, num_classes=3, num_features=3).fill()
    forest, inputs = forests.RandomForestGraphs(params), tf.constant(x)
    step, size = forest.training_graph(inputs, tf.constant(labels)), forest.training_loss(inputs, labels)
    chances = forest.inference_graph(inputs)[0]
    sess = tf.Session()
    sess.run(
        [tf.global_variables_initializer(), resources.initialize_resources(resources.shared_resources())]
    )
    untrained = sess.run(chances)[0]
    sess.run(step)
    first_size = sess.run(size)
    for _ in range(9):
        sess.run(step)
    found = sess.run(chances)
    return untrained, first_size, found.sum(1)[:3], bool(np.mean(found.argmax(1) == labels) > 0.93)
