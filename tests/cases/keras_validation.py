"""Which examples `fit` scores in each epoch, and how losses and metrics are weighted."""

import itertools

import numpy as np

from tests.cases._keras import single
from tests.harness import Cases, normal, raised, uniform

cases = Cases()
probe = cases.probe(tolerance=2e-4, compiled=False)
ROWS = np.arange(1, 8, dtype="float32")[:, None] ** 2
PAIR = ROWS, 0 * ROWS


def echo(tf, **options):
    """A model whose loss is the mean of its inputs, and that never learns."""
    keras = tf.keras
    dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = keras.Sequential([dense])
    model.compile(keras.optimizers.SGD(0.0), "mae", **options)
    return model


def batches(size):
    for start in itertools.cycle(range(0, 6, size)):
        yield ROWS[start : start + size], 0 * ROWS[:size]


def dataset(tf):
    return tf.data.Dataset.from_tensor_slices(PAIR).batch(2)


def sequence(tf):
    class Pairs(tf.keras.utils.Sequence):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return tuple(part[2 * index : 2 * index + 2] for part in PAIR)

    return Pairs()


def history(fit, *args, **kwargs):
    return single(fit(*args, epochs=3, verbose=0, **kwargs).history)


@probe
def validation_datasets_start_again(tf):
    training = dataset(tf).repeat()
    return [
        history(echo(tf).fit, training, steps_per_epoch=1, validation_data=held_out, validation_steps=steps)
        for held_out, steps in [(training, 2), (dataset(tf), 3), (dataset(tf), None)]
    ]


@probe
def validation_beside_a_generator(tf):
    return [
        history(echo(tf).fit_generator, batches(3), 1, validation_data=held_out, workers=0, **options)
        for held_out, options in [
            (PAIR, {}),
            (batches(2), {"validation_steps": 2}),
            (sequence(tf), {}),
            (sequence(tf), {"validation_steps": 3}),
        ]
    ]


@probe
def shuffling_of_validation_arrays_draws_from_numpy(tf):
    np.random.seed(3)
    losses = history(echo(tf).fit, *PAIR, batch_size=2, shuffle=False, validation_data=PAIR)
    return losses, np.random.randint(1000)


@probe
def an_endless_dataset_needs_steps(tf):
    return raised(echo(tf).evaluate, dataset(tf).repeat(), verbose=0)


@probe
def tensors_as_one_batch(tf):
    model, backend = echo(tf), tf.keras.backend
    x, y = backend.variable(ROWS), backend.zeros((7, 1))
    return single([model.train_on_batch(x, y), model.test_on_batch(dataset(tf))]), model.predict_on_batch(x)


def scored(tf, metric, *values):
    holders = [tf.placeholder(tf.float32) for _ in values]
    result = metric(*holders)
    with tf.Session() as sess:
        sess.run(tf.variables_initializer(metric.variables))
        return sess.run(result, dict(zip(holders, values)))


@probe
def weights_of_unknown_rank(tf):
    metrics = tf.keras.metrics
    return [
        scored(tf, metrics.Mean(), normal(3), uniform(3, 1)),
        scored(tf, metrics.Mean(), normal(3, 1), uniform(3)),
        scored(tf, metrics.Sum(), normal(3), uniform(3)),
    ]


@probe
def weights_of_whole_blocks(tf):
    metric, backend = tf.keras.metrics.Mean(), tf.keras.backend
    backend.get_session().run(tf.variables_initializer(metric.variables))
    for values in (normal(2, 3, 4), normal(2, 3), normal(2)):
        backend.get_session().run(metric.update_state(tf.constant(values), tf.constant(uniform(2))))
    return backend.batch_get_value(metric.variables)


@probe
def a_mean_tensor_needs_no_initializer(tf):
    with tf.Session() as sess:
        return sess.run(tf.keras.metrics.MeanTensor()([1.0, 3.0]))


@probe
def own_functions_see_every_axis(tf):
    def last_axis(y_true, y_pred):
        return tf.cast(tf.shape(y_pred)[-1], tf.float32) + 0 * y_pred[:, 0] + 0 * y_true[:, 0]

    model = echo(tf, metrics=[last_axis], weighted_metrics=["mse"])
    return single(model.evaluate(*PAIR, sample_weight=uniform(7), batch_size=3, verbose=0))


@probe
def half_precision_losses_are_summed_wide(tf):
    loss = tf.keras.losses.MeanAbsoluteError()(
        tf.zeros([300, 1], "float16"), tf.fill([300, 1], np.float16(300))
    )
    return tf.keras.backend.eval(loss)


@probe
def thresholds(tf):
    metrics = tf.keras.metrics
    made = [
        metrics.AUC(thresholds=[0.2, 0.7]),
        metrics.AUC(4),
        metrics.Precision(),
        metrics.Recall([0.1, 0.4]),
    ]
    seen = [(single(x.thresholds), single(x.get_config()["thresholds"] or [])) for x in made]
    return seen, raised(metrics.AUC, 1), raised(metrics.Recall, [None])


@probe
def optimizers_come_back_from_their_configs(tf):
    optimizers, found = tf.keras.optimizers, []
    for optimizer in (optimizers.SGD(0.1, 0.9), optimizers.RMSprop(momentum=0.5, centered=True)):
        model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones", input_shape=(1,))])
        model.compile(optimizer, "mae")
        model.train_on_batch(*PAIR)
        model.compile(type(optimizer).from_config(optimizer.get_config()), "mae")
        found.append([model.train_on_batch(*PAIR) for _ in range(3)])
    return single(found)


@probe
def backend_functions(tf):
    backend = tf.keras.backend
    x, rate = backend.placeholder((2,)), backend.placeholder(())
    extra = {rate: 2.0}
    scaled = backend.function([x], [x * rate], feed_dict=extra)
    first = scaled([tf.constant([1.0, 2.0])])
    extra[rate] = 5.0
    nested = backend.function({"a": [x, rate]}, [x + rate])
    return first, scaled([np.ones(2)]), nested({"a": [np.ones(2), 3.0]})
