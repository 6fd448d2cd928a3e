import contextlib
import io
import json
import os
import re
import tempfile

import numpy as np

from tests.cases._keras import described, fill_weights, plain, single
from tests.harness import Cases, integers, normal, raised, uniform

cases = Cases()
probe = cases.probe(tolerance=2e-4, compiled=False)
on_both_tiers = cases.probe(tolerance=2e-4)
X, Y, CLASSES = normal(10, 3), normal(10, 2), np.array([0, 1, 1, 0, 1, 0, 0, 1, 1, 1])
WORDS = integers(10, 3, high=5)


def small(keras, **options):
    return fill_weights(keras.Sequential([keras.layers.Dense(2, input_dim=3, **options)]))


def branching(tf):
    keras, L = tf.keras, tf.keras.layers
    x, y = keras.Input((3,)), keras.Input((3,), name="y")
    inner = keras.Sequential(
        [L.Dense(3, "tanh", input_shape=(3,), kernel_regularizer="l2"), L.BatchNormalization()]
    )
    shared = L.Dense(2, name="shared", activity_regularizer=keras.regularizers.l1(0.1))
    left, right = shared(inner(x)), shared(y)
    mixed = L.Dense(2, name="mixed")(tf.nn.relu(left * 2.0 + right))
    return fill_weights(keras.Model([x, y], [mixed, L.Softmax(name="classes")(right)]))


def subclass(tf):
    keras, L = tf.keras, tf.keras.layers

    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.scale = tf.Variable(2.0, use_resource=True)
            self.first, self.rest = L.Dense(2), [L.BatchNormalization(), L.Dense(2)]

        def call(self, x, training=False):
            hidden = self.rest[0](self.first(x), training=training)
            self.add_loss(tf.reduce_mean(hidden**2) / 10)
            self.add_metric(hidden[:, 0], "mean", "hidden")
            return self.rest[1](hidden) * self.scale

    return Own()


def printed(function, *args, **kwargs):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        function(*args, **kwargs)
    return text.getvalue().splitlines()


def wiring(model):
    config = json.loads(model.to_json())["config"]
    layers = [(entry["name"], entry["class_name"], entry["inbound_nodes"]) for entry in config["layers"]]
    return layers, config["input_layers"], config["output_layers"]


@probe
def functional_structure(tf):
    model = branching(tf)
    shared = model.get_layer("shared")
    again = model([tf.constant(X), tf.constant(X[::-1])])
    return {
        "wiring": wiring(model),
        "weights": [described(x) for x in (model.weights, model.trainable_weights, tf.global_variables())],
        "names": [model.input_names, model.output_names, [x.name for x in model.outputs]],
        "shapes": [model.input_shape, model.output_shape, shared.output_shape, shared.get_input_shape_at(1)],
        "called": tf.keras.backend.batch_get_value(again),
        "sources": [x.name for x in tf.keras.utils.get_source_inputs(model.outputs[1])],
        "counts": [
            model.count_params(),
            len(model.get_losses_for(None)),
            len(model.get_losses_for(model.inputs)),
            len(model.get_updates_for(model.inputs)),
        ],
    }


@probe
def summaries(tf):
    own = subclass(tf)
    own.build((None, 3))
    return [printed(model.summary) for model in (branching(tf), small(tf.keras), own)], described(own.weights)


@probe
def nested_structures(tf):
    keras, L = tf.keras, tf.keras.layers
    inputs = {"b": keras.Input((3,), name="p"), "a": keras.Input((2,), name="q")}
    waiting = keras.Sequential([L.Dense(2)])
    joined = L.Concatenate()([waiting(inputs["b"]), inputs["a"]])
    model = fill_weights(keras.Model(inputs, [joined, joined]))
    return wiring(model), model.output_names, model.predict({"p": X, "q": Y})


@probe
def sequential_growth(tf):
    keras, L = tf.keras, tf.keras.layers
    model = keras.Sequential([L.InputLayer((3,)), L.Dense(4), L.Dense(1)])
    model.pop()
    model.add(L.Dense(2, weights=[normal(4, 2), normal(2)]))
    kept = model.layers[-1].get_weights()
    waiting = keras.Sequential([L.Flatten(), L.Dense(2)])
    waiting.predict(X)
    configs = [plain(x.get_config()) for x in (model, waiting)]
    return kept, configs, described(model.weights + waiting.weights), fill_weights(model).predict_classes(X)


@cases.probe(tolerance=2e-4, compiled=False)
def fit_two_outputs(tf):
    model = branching(tf)
    metrics = {"mixed": "mae", "classes": ["accuracy", "ce"]}
    model.compile(
        "adam",
        ["mse", "sparse_categorical_crossentropy"],
        metrics,
        [1, 0.5],
        weighted_metrics={"mixed": "mse"},
    )
    np.random.seed(0)
    history = model.fit(
        [X, X[::-1]],
        {"mixed": Y, "classes": CLASSES},
        3,
        2,
        0,
        validation_split=0.2,
        sample_weight={"mixed": uniform(10)},
        class_weight={"classes": {0: 1.0, 1: 3.0}},
    )
    scores = model.evaluate([X, X], [Y, CLASSES], 4, 0)
    return (
        model.metrics_names,
        single(history.history),
        single(scores),
        model.predict([X, X])[0],
        described(tf.global_variables()),
    )


@on_both_tiers
def fit_subclass(tf):
    model = subclass(tf)
    model.compile(tf.train.MomentumOptimizer(0.05, 0.9), "mae", ["mse"])
    model.test_on_batch(X, Y)
    scores = [fill_weights(model).train_on_batch(X, Y), model.train_on_batch(X, Y), model.test_on_batch(X, Y)]
    return model.metrics_names, single(scores), described(model.weights), model.predict_on_batch(X)


@on_both_tiers
def masks_and_weights_in_time(tf):
    keras, L = tf.keras, tf.keras.layers
    model = fill_weights(keras.Sequential([L.Embedding(5, 2, mask_zero=True), L.Dense(5, "softmax")]))
    model.compile("sgd", "sparse_categorical_crossentropy", ["acc"], None, "temporal", ["acc"])
    targets = WORDS[::-1, :, None]
    return model.metrics_names, single(
        [model.train_on_batch(WORDS, targets, x) for x in (None, uniform(10, 3))]
    )


@probe
def targets_of_another_rank(tf):
    model = small(tf.keras)
    model.compile("sgd", lambda truth, guess: tf.reduce_mean(tf.abs(truth[:, 0] - guess), -1))
    return single([model.train_on_batch(X, normal(10, 3, 2)) for _ in range(2)])


@probe
def added_loss_alone(tf):
    keras = tf.keras
    x = keras.Input((3,))
    code = keras.layers.Dense(2)(x)
    model = keras.Model(x, keras.layers.Dense(3)(code))
    model.add_loss(tf.reduce_mean(tf.square(model.output - x)))
    model.add_metric(tf.abs(code), "mean", "size")
    twin = keras.models.clone_model(model)
    histories = []
    for each in (model, twin):
        fill_weights(each).compile("rmsprop")
        histories.append(single(each.fit(X, epochs=2, verbose=0).history))
    return histories, [type(layer).__name__ for layer in model.layers]


@probe
def activity_in_time(tf):
    L, penalty = tf.keras.layers, tf.keras.regularizers.l2(0.5)
    steps = L.TimeDistributed(L.Dense(2, activity_regularizer=penalty), input_shape=(5, 3))
    model = fill_weights(tf.keras.Sequential([steps]))
    model.compile("sgd", "mse")
    return single(model.test_on_batch(X.reshape(2, 5, 3), Y.reshape(2, 5, 2)))


@probe
def freezing_between_compiles(tf):
    keras, L = tf.keras, tf.keras.layers
    judge = fill_weights(keras.Sequential([L.BatchNormalization(input_shape=(2,)), L.Dense(1, "sigmoid")]))
    judge.compile("sgd", "binary_crossentropy", ["acc"])
    judge.trainable = False
    both = keras.Sequential([small(keras), judge])
    both.compile("sgd", "binary_crossentropy")
    scores = judge.train_on_batch(Y, CLASSES) + [both.train_on_batch(X, CLASSES)]
    return single(scores), both.get_weights()


def optimizer(name, make):
    def run(tf):
        keras, made = tf.keras, make(tf.keras.optimizers)
        layers = [keras.layers.Embedding(5, 2, input_length=3), keras.layers.GlobalAvgPool1D()]
        model = fill_weights(
            keras.Sequential([*layers, keras.layers.Dense(2, kernel_constraint="unit_norm")])
        )
        model.compile(made, "mse")
        for row in range(3):
            model.train_on_batch(WORDS[row : row + 1], Y[row : row + 1])
        config = plain(keras.optimizers.serialize(made))
        assert (
            plain(keras.optimizers.serialize(keras.optimizers.deserialize(plain(config)))).keys()
            == config.keys()
        )
        return config, [x.name for x in made.weights], model.get_weights()

    cases.probe(run, name, tolerance=2e-4, compiled=name in ("nesterov", "adam", "nadam"))


optimizer("sgd", lambda o: o.SGD(lr=0.5, decay=0.5, clipvalue=0.1))
optimizer("nesterov", lambda o: o.SGD(o.schedules.ExponentialDecay(0.5, 2, 0.5), 0.5, True))
optimizer("rmsprop", lambda o: o.RMSprop(0.1, centered=True))
optimizer("rmsprop_momentum", lambda o: o.RMSprop(0.1, momentum=0.5, centered=True))
optimizer("adagrad", lambda o: o.Adagrad(o.schedules.PiecewiseConstantDecay([1], [0.5, 0.1])))
optimizer("adadelta", lambda o: o.Adadelta(10.0))
optimizer("adam", lambda o: o.Adam(0.1, clipnorm=0.2))
optimizer("amsgrad", lambda o: o.Adam(o.schedules.PolynomialDecay(0.1, 2), beta_2=0.5, amsgrad=True))
optimizer("adamax", lambda o: o.Adamax(0.1))
optimizer("nadam", lambda o: o.Nadam(0.1))
optimizer(
    "ftrl", lambda o: o.Ftrl(0.5, l1_regularization_strength=0.01, l2_shrinkage_regularization_strength=0.1)
)


@probe
def generators(tf):
    keras, ends = tf.keras, []

    class Halves(keras.utils.Sequence):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return X[7 * index : 7 * index + 7], Y[7 * index : 7 * index + 7]

        def on_epoch_end(self):
            ends.append(1)

    def pairs():
        while True:
            for start in (0, 4, 8):
                yield X[start : start + 4], Y[start : start + 4]

    model = small(keras)
    model.compile("sgd", "mse", ["mae"])
    first = model.fit_generator(pairs(), 2, 2, 0, validation_data=(X[:8], Y[:8])).history
    second = model.fit(
        Halves(), epochs=2, verbose=0, shuffle=False, validation_data=Halves(), validation_freq=2
    ).history
    scores = model.evaluate_generator(pairs(), 3)
    return single(first), single(second), single(scores), model.predict_generator(Halves()), bool(ends)


@probe
def datasets_and_tensors(tf):
    model, data = small(tf.keras), tf.data.Dataset.from_tensor_slices((X, Y)).batch(4)
    model.compile("sgd", "mse", ["mae"])
    histories = [model.fit(data, epochs=2, verbose=0, validation_data=data)]
    histories.append(model.fit(data.repeat(), epochs=2, steps_per_epoch=2, verbose=0))
    histories.append(model.fit(tf.constant(X), tf.constant(Y), steps_per_epoch=2, verbose=0))
    source = tf.keras.Input(tensor=tf.constant(X))
    unfed = tf.keras.Model(source, model(source))
    unfed.compile("sgd", "mse", target_tensors=[tf.constant(Y)])
    histories.append(unfed.fit(steps_per_epoch=2, verbose=0))
    return [single(history.history) for history in histories], model.predict(data)


@probe
def callbacks(tf):
    keras, C, events = tf.keras, tf.keras.callbacks, []

    class Spy(C.Callback):
        def on_batch_end(self, batch, logs):
            events.append(f"batch {batch} {sorted(logs)} {logs['size']}")

        def on_test_begin(self, logs):
            events.append("test")

        def on_epoch_end(self, epoch, logs):
            events.append(f"epoch {epoch} {sorted(logs)}")

    model = small(keras)
    model.compile(keras.optimizers.SGD(2.0), "mae")
    with tempfile.TemporaryDirectory() as folder:
        given = [
            Spy(),
            C.ReduceLROnPlateau(factor=0.9, patience=1, cooldown=2),
            C.EarlyStopping(patience=4, min_delta=0.05, restore_best_weights=True),
            C.ModelCheckpoint(folder + "/{epoch}-{val_loss:.1f}.h5", save_best_only=True),
            C.CSVLogger(folder + "/log.csv"),
            C.TensorBoard(folder + "/board", profile_batch=0),
        ]
        history = model.fit(X, Y, 6, 20, 0, given, validation_data=(X, Y), shuffle=False).history
        with open(folder + "/log.csv") as file:
            heading = file.readline()
        written = tf.train.summary_iterator(tf.gfile.Glob(folder + "/board/events*")[0])
        tags = sorted({value.tag for event in written for value in event.summary.value})
        saved = sorted(os.listdir(folder))
    slower = model.fit(
        X, Y, epochs=2, verbose=0, callbacks=[C.LearningRateScheduler(lambda epoch: 0.5**epoch)]
    )
    stopped = model.fit(X * np.nan, Y, 2, 3, 0, [C.TerminateOnNaN()])
    return events[:4], single(history), saved, heading, tags, single(slower.history), stopped.epoch


@probe
def progress_lines(tf):
    model = small(tf.keras)
    model.compile("sgd", "mse", ["mae"])
    lines = printed(model.fit, X, Y, epochs=2, verbose=2, validation_split=0.2)
    lines += printed(model.evaluate, X, Y)[-1:]
    return [re.sub(r"\d+[mu]?s\b|(?<=\.\d\d)\d\d", "", line) for line in lines]


@probe
def hdf5_round_trip(tf):
    import h5py

    keras, model = tf.keras, branching(tf)
    model.compile(
        "adam",
        ["mse", keras.losses.sparse_categorical_crossentropy],
        {"mixed": "mae"},
    )
    data = [X, X[::-1]], [Y, CLASSES]
    model.train_on_batch(*data)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder + "/model.h5")
        with h5py.File(folder + "/model.h5", "r") as file:
            entries = []
            file.visit(entries.append)
            settings = json.loads(file.attrs["training_config"])
        loaded = keras.models.load_model(folder + "/model.h5")
        other = keras.Sequential([keras.layers.Dense(2, name="shared", input_dim=3)])
        other.load_weights(folder + "/model.h5", by_name=True)
        wrong = raised(other.load_weights, folder + "/model.h5")
    return (
        entries,
        settings,
        single(loaded.train_on_batch(*data)),
        loaded.predict(data[0])[0],
        other.get_weights(),
        wrong,
    )


@probe
def weights_as_checkpoints(tf):
    model, waiting = branching(tf), subclass(tf)
    own = subclass(tf)
    own.compile("adam", "mse")
    own.train_on_batch(X, Y)
    with tempfile.TemporaryDirectory() as folder:
        model.save_weights(folder + "/graph")
        own.save_weights(folder + "/own")
        keys = [tf.train.list_variables(f"{folder}/{name}") for name in ("graph", "own")]
        waiting.compile("adam", "mse")
        waiting.load_weights(tf.train.latest_checkpoint(folder))
        for each in (own, waiting):
            each.train_on_batch(X, Y)
    np.testing.assert_allclose(waiting.predict(X), own.predict(X), 1e-4, 1e-5)
    return keys


@probe
def object_checkpoints(tf):
    def objects():
        layer, step = tf.keras.layers.Dense(2), tf.Variable(0)
        adam = tf.train.AdamOptimizer(0.1)
        train = adam.minimize(tf.reduce_sum(layer(X) ** 2), step, layer.weights)
        root = tf.train.Checkpoint(adam=adam, step=step)
        root.layers = {"a.b/c": [layer]}
        return root, train

    (saved, train), (restored, _) = objects(), objects()
    with tempfile.TemporaryDirectory() as folder, tf.Session() as sess:
        manager = tf.train.CheckpointManager(saved, folder, 2)
        saved.restore(manager.latest_checkpoint).initialize_or_restore()
        for _ in range(3):
            sess.run(train)
            manager.save()
        restored.restore(manager.latest_checkpoint).assert_consumed().run_restore_ops()
        partial = tf.train.Checkpoint(step=tf.Variable(0)).restore(manager.latest_checkpoint)
        return {
            "keys": tf.train.list_variables(folder),
            "files": sorted(name for name in os.listdir(folder) if "data" not in name),
            "resumed": list(map(os.path.basename, tf.train.CheckpointManager(saved, folder, 2).checkpoints)),
            "values": sess.run([restored.step, restored.save_counter]),
            "next": os.path.basename(restored.save(folder + "/other")),
            "partial": [raised(partial.assert_existing_objects_matched), raised(partial.assert_consumed)],
        }


@probe
def mistakes(tf):
    keras, model = tf.keras, small(tf.keras)
    uncompiled = raised(model.fit, X, Y)
    model.compile("sgd", "categorical_crossentropy")
    x = keras.Input((3,))
    calls = [
        lambda: keras.Model(x, keras.layers.Dense(1)(keras.Input((3,)))),
        lambda: keras.Model(tf.zeros([1]), x),
        lambda: keras.Model(x, keras.layers.Dense(1, name="a")(keras.layers.Dense(1, name="a")(x))),
        lambda: keras.Sequential([tf.nn.relu]),
        lambda: keras.Sequential([keras.layers.Dense(1)]).summary(),
        lambda: subclass(tf).to_json(),
        lambda: model.get_layer("nope"),
        lambda: model.predict(Y),
        lambda: model.predict(X[None]),
        lambda: model.fit(X, CLASSES),
        lambda: model.fit(X, X),
        lambda: model.fit(X, Y[:5]),
        lambda: model.fit(X, Y, class_weight={0: 1.0}),
        lambda: model.fit(X, Y, sample_weight=Y),
        lambda: model.compile("nope", "mse"),
        lambda: model.compile("sgd", {"nope": "mse"}),
        lambda: model.compile("sgd"),
    ]
    return uncompiled, [raised(call) for call in calls]
