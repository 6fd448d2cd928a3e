"""Keras's bookkeeping: which weights, losses and updates a model has, and what its wrappers pass on."""

import os

import numpy as np

from tests.cases._folders import folder_probe
from tests.cases._keras import fill_weights, single
from tests.harness import Cases, normal, private_module, raised

cases = Cases()
probe = cases.probe(tolerance=2e-4, compiled=False)
in_folder = folder_probe(cases)


def names(items):
    return [item.name for item in items]


@probe
def time_distributed_batch_statistics(tf):
    keras, clips, found = tf.keras, normal(2, 3, 4), []
    for batch_size in (2, None):
        x = keras.Input((3, 4), batch_size)
        y = keras.layers.TimeDistributed(keras.layers.BatchNormalization())(x, training=True)
        found.append(keras.backend.get_session().run(y, {x: clips}))
    return found


@probe
def time_distributed_masks(tf):
    keras, L, words = tf.keras, tf.keras.layers, np.array([[[1, 2, 0], [0, 0, 0]]])
    x = keras.Input((2, 3))
    embedded = L.TimeDistributed(L.Embedding(3, 2, mask_zero=True))(x)
    model = fill_weights(keras.Model(x, L.TimeDistributed(L.SimpleRNN(2))(embedded)))
    return model.predict(words), keras.backend.get_session().run(embedded._keras_mask, {x: words})


@probe
def losses_added_in_call(tf):
    keras = tf.keras

    class Penalized(keras.layers.Layer):
        def call(self, x):
            self.add_loss(tf.reduce_sum(x))
            self.add_loss(tf.reduce_mean(x), inputs=True)
            return x

    x, layer = keras.Input((3,)), Penalized()
    model = keras.Model(x, layer(x))
    model.compile("sgd", "mae")
    counts = [len(layer.get_losses_for(given)) for given in (None, x)]
    return counts, single(model.evaluate(normal(4, 3), normal(4, 3), verbose=0))


@probe
def updates_belong_to_their_inputs(tf):
    keras, x = tf.keras, tf.keras.Input((3,))
    model = keras.Model(x, keras.layers.BatchNormalization()(x))
    clone = keras.models.clone_model(model, input_tensors=[keras.backend.variable(np.ones((4, 3)))])
    seen = keras.backend.variable(0)
    model.add_update(tf.assign_add(seen, tf.reduce_sum(x)), inputs=True)
    model.add_update(tf.assign_add(seen, 1))
    return [len(m.get_updates_for(given)) for m in (model, clone) for given in (m.inputs, None)]


@probe
def a_kept_assignment_is_no_weight(tf):
    layer = tf.keras.layers.Layer()
    layer.count = tf.keras.backend.variable(1)
    layer.step = layer.count.assign_add(2)
    return layer.get_weights(), layer.get_weights()


@probe
def activity_of_a_variable(tf):
    layer = tf.keras.layers.ActivityRegularization(l2=0.5)
    layer(tf.keras.backend.variable(normal(2, 2)))
    return tf.keras.backend.get_session().run(layer.losses)


@probe
def an_unused_input_keeps_its_place(tf):
    keras = tf.keras
    used, unused = keras.Input((2,), name="used"), keras.Input((2,), name="unused")
    model = keras.Model([used, unused], keras.layers.Dense(1)(keras.layers.Dense(1)(used)))
    return names(model.layers), names(keras.Model.from_config(model.get_config()).layers)


@probe
def mistakes(tf):
    keras, L, x = tf.keras, tf.keras.layers, tf.keras.Input((2,))

    class Forgetful(keras.Model):
        def __init__(self):
            self.dense = L.Dense(1)

    class Stray(keras.Model):
        def __init__(self):
            super().__init__(self)

    subtract = L.Subtract()
    subtract([x, x])
    return [
        raised(lambda: keras.Sequential([L.Dense(2)]).weights),
        raised(Forgetful),
        raised(Stray),
        raised(keras.Model, x, x, colour="red"),
        raised(subtract, [x, x, x]),
        raised(subtract.compute_mask, [x, x], [None]),
        raised(L.ZeroPadding2D, None),
        raised(L.LayerNormalization, "last"),
        raised(L.InputSpec, ndim=2, axes={2: 1}),
        raised(L.Dense(2).compute_output_shape, [3, None]),
        raised(tf.layers.MaxPooling2D, 2, None),
    ]


@probe
def output_signature(tf):
    spec = tf.keras.layers.Dense(2, dtype="float64").compute_output_signature(tf.TensorSpec([None, 3]))
    return spec.shape.as_list(), spec.dtype.name


@probe
def a_state_of_two_axes(tf):
    as_shape = private_module(tf, "python.framework.tensor_shape").as_shape

    class Summing(tf.keras.layers.Layer):
        state_size = output_size = as_shape([2, 3])

        def call(self, x, states):
            return x + states[0], [x + states[0]]

    return tf.keras.backend.eval(tf.keras.layers.RNN(Summing())(tf.constant(normal(1, 4, 2, 3))))


@probe
def a_custom_getter_freezes_a_layers_variable(tf):
    def frozen(getter, name, *args, **options):
        return getter(name, *args, **dict(options, trainable="bias" in name))

    with tf.variable_scope("encoder", custom_getter=frozen):
        cell = tf.nn.rnn_cell.GRUCell(3)
        cell(tf.ones([1, 2]), tf.ones([1, 3]))
    return names(cell.trainable_variables), names(cell.non_trainable_variables)


@in_folder
def functions_as_initializers_come_back(tf, folder):
    def halves(shape, dtype=None):
        return tf.fill(shape, 0.5)

    def penalty(weights):
        return tf.reduce_sum(weights)

    keras, path = tf.keras, os.path.join(folder, "model.h5")
    dense = keras.layers.Dense(2, kernel_initializer=halves, kernel_regularizer=penalty, input_shape=(3,))
    keras.Sequential([dense]).save(path)
    loaded = keras.models.load_model(path, {"halves": halves, "penalty": penalty})
    return keras.backend.get_session().run(loaded.losses)


@in_folder
def a_variable_in_a_bare_op_is_saved_as_its_value(tf, folder):
    keras, path, x = tf.keras, os.path.join(folder, "model.h5"), tf.keras.Input((2,))
    model = keras.Model(x, keras.layers.Activation("linear")(x * keras.backend.variable(3)))
    model.save(path)
    loaded = keras.models.load_model(path)
    return len(model.weights), len(loaded.weights), loaded.predict(normal(1, 2))


@in_folder
def a_checkpoint_fits_a_model_with_a_further_dropout(tf, folder):
    def build(*extra):
        x = y = tf.keras.Input((3,))
        for layer in (tf.keras.layers.Dense(2), *extra, tf.keras.layers.Dense(2), tf.keras.layers.Dense(1)):
            y = layer(y)
        return tf.keras.Model(x, y)

    fill_weights(build()).save_weights(os.path.join(folder, "weights"))
    model = build(tf.keras.layers.Dropout(0.5))
    model.load_weights(os.path.join(folder, "weights"))
    return model.get_weights()


@probe
def a_datasets_targets_may_broadcast(tf):
    model = tf.keras.Sequential([tf.keras.layers.Dense(3, kernel_initializer="ones", input_shape=(1,))])
    model.compile("sgd", "mse")
    column = np.float32([[1], [2]])
    rows = tf.data.Dataset.from_tensors((column, column * 3)).repeat()
    return float(model.evaluate(rows, steps=1, verbose=0))
