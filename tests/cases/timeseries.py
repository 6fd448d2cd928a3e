"""`contrib.timeseries`: its readers, and an autoregressive model restored from a checkpoint or trained."""

import os
import tempfile

import numpy as np

from tests.harness import Cases, normal, uniform

cases = Cases()
SERIES = {"times": np.arange(3, 14), "values": normal(11, 2) * 3 + 1}
LAYERS = {
    "sequential/dense": (36, 3),
    "sequential/dense_1": (3, 3),
    "predicted_mean": (3, 4),
    "log_sigma_square": (3, 4),
}


def regressor(tf, folder, loss):
    return tf.contrib.timeseries.ARRegressor([4, 7], 3, 2, 2, None, 3, loss, [3, 3], model_dir=folder)


def with_known_weights(tf, folder, model):
    """Replaces the latest checkpoint's weights."""
    values = {name: model.get_variable_value(name) for name in model.get_variable_names()}
    for layer, shape in LAYERS.items():
        values[f"model/flat_prediction_model/{layer}/kernel"] = uniform(
            *shape, low=-0.3, high=0.4, seed=layer
        )
        values[f"model/flat_prediction_model/{layer}/bias"] = uniform(shape[1], seed=layer)
    with tf.Graph().as_default(), tf.Session() as sess:
        saver = tf.train.Saver({name: tf.Variable(value) for name, value in values.items()})
        sess.run(tf.global_variables_initializer())
        saver.save(sess, os.path.join(folder, "known"))


def check(loss):
    @cases.probe(name=loss, compiled=False, tolerance=1e-4)
    def observe(tf):
        series = tf.contrib.timeseries
        reader = series.NumpyReader(SERIES)
        first = series.NumpyReader({key: value[:5] for key, value in SERIES.items()})
        shorter = series.NumpyReader({key: value[:10] for key, value in SERIES.items()})
        with tempfile.TemporaryDirectory() as folder:
            model = regressor(tf, folder, loss).train(series.WholeDatasetInputFn(first), steps=2)
            with_known_weights(tf, folder, model)
            results = [model.evaluate(series.WholeDatasetInputFn(x), steps=1) for x in (reader, shorter)]
            (forecast,) = model.predict(series.predict_continuation_input_fn(results[0], steps=5))
        return [dict(sorted(found.items())) for found in (*results, forecast)]


check("squared_loss")
check("normal_likelihood_loss")


@cases.probe(compiled=False)
def windows_of_a_file(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "series.csv")
        with open(path, "w") as file:
            file.write("t,a,b\n" + "".join(f"{t},{t / 2},{-t}\n" for t in range(9)))
        reader = tf.contrib.timeseries.CSVReader(path, ["times", "values", "values"], skip_header_lines=1)
        windows, _ = tf.contrib.timeseries.RandomWindowInputFn(reader, 3, 2).create_batch()
        fetches = [reader.read_full(), windows]
        with tf.train.MonitoredSession() as sess:
            whole, drawn = sess.run(fetches)
    return whole, np.diff(drawn["times"]), drawn["values"][..., 1] + drawn["times"]
