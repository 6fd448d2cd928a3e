import numpy as np

from tests.cases._keras import described, fill_weights, plain
from tests.harness import Cases, integers, normal, raised, static_shape

cases = Cases()
ROWS, STEPS, IMAGE, VOLUME = normal(2, 3), normal(2, 4, 3), normal(2, 3, 4, 2), normal(1, 2, 3, 2, 2)
OTHER_STEPS = normal(2, 4, 3, seed=1)
PADDED = STEPS * np.array([[1, 1, 0, 0], [1, 0, 1, 1]], "float32")[..., None]
WORDS = np.array([[1, 2, 0, 0], [3, 0, 1, 2]], "float32")
FIRST = "channels_first"


def layer(name, make, *arrays, masked=False):
    """Its config, weights, output, mask and gradients, and the same output from its config."""

    def probe(tf):
        keras, made = tf.keras, make(tf.keras.layers)
        inputs = [keras.Input(array.shape[1:]) for array in arrays]
        given = [keras.layers.Masking()(x) if masked else x for x in inputs]
        output = made(given if len(given) > 1 else given[0])
        model = fill_weights(keras.Model(inputs, output))
        gradients = tf.gradients(tf.sin(output), inputs + model.weights)
        mask = getattr(output, "_keras_mask", None)
        fetches = [tf.convert_to_tensor(x) for x in [output, mask, *gradients] if x is not None]
        values = keras.backend.function(inputs, fetches)(list(arrays))
        twin = fill_weights(keras.models.model_from_json(model.to_json()))
        np.testing.assert_allclose(twin.predict(list(arrays)), values[0], 1e-4, 1e-5)
        return plain(made.get_config()), described(made.weights), static_shape(output), values

    cases.probe(probe, name, tolerance=1e-4, compiled=masked)


layer("activation", lambda L: L.Activation("softmax"), STEPS)
layer("relu", lambda L: L.ReLU(1.0, 0.25, 0.5), STEPS)
layer("leaky_relu", lambda L: L.LeakyReLU(), ROWS)
layer("elu", lambda L: L.ELU(0.5), ROWS)
layer("thresholded_relu", lambda L: L.ThresholdedReLU(0.5), ROWS)
layer("softmax", lambda L: L.Softmax(1), STEPS)
layer("prelu", lambda L: L.PReLU(shared_axes=[1]), IMAGE)
layer("activity_regularization", lambda L: L.ActivityRegularization(0.5), ROWS)
layer("masking", lambda L: L.Masking(), PADDED)
layer("gaussian_noise", lambda L: L.GaussianNoise(0.5), ROWS)
layer("spatial_dropout", lambda L: L.SpatialDropout1D(0.5), STEPS)
layer("reshape", lambda L: L.Reshape((-1, 2)), STEPS)
layer("permute", lambda L: L.Permute((2, 1)), STEPS)
layer("repeat_vector", lambda L: L.RepeatVector(2), ROWS)
layer("zero_padding_1d", lambda L: L.ZeroPadding1D((0, 1)), STEPS)
layer("zero_padding_2d", lambda L: L.ZeroPadding2D(((1, 0), (0, 1)), FIRST), IMAGE)
layer("cropping_1d", lambda L: L.Cropping1D((1, 0)), STEPS)
layer("cropping_2d", lambda L: L.Cropping2D((0, 1)), IMAGE)
layer("cropping_3d", lambda L: L.Cropping3D(((1, 1), (0, 1), (0, 0)), FIRST), VOLUME)
layer("up_sampling_1d", lambda L: L.UpSampling1D(), STEPS)
layer("up_sampling_2d", lambda L: L.UpSampling2D((1, 2), FIRST), IMAGE)
layer("up_sampling_bilinear", lambda L: L.UpSampling2D((2, 1), interpolation="bilinear"), IMAGE)
layer("up_sampling_3d", lambda L: L.UpSampling3D((2, 1, 1)), VOLUME)
layer("global_max_2d", lambda L: L.GlobalMaxPool2D(FIRST), IMAGE)
layer("global_average_3d", lambda L: L.GlobalAvgPool3D(), VOLUME)
layer("global_average_masked", lambda L: L.GlobalAvgPool1D(), PADDED, masked=True)
layer("flatten_drops_mask", lambda L: L.Flatten(), PADDED, masked=True)
layer("add_broadcast", lambda L: L.Add(), STEPS, ROWS)
layer("subtract", lambda L: L.Subtract(), STEPS, OTHER_STEPS)
layer("multiply_masked", lambda L: L.Multiply(), PADDED, OTHER_STEPS, masked=True)
layer("average", lambda L: L.Average(), STEPS, OTHER_STEPS, PADDED)
layer("maximum", lambda L: L.Maximum(), STEPS, OTHER_STEPS)
layer("concatenate_masked", lambda L: L.Concatenate(), PADDED, OTHER_STEPS, masked=True)
layer("dot_rows", lambda L: L.Dot(1, normalize=True), ROWS, normal(2, 3, seed=1))
layer("dot_steps", lambda L: L.Dot((2, 1)), STEPS, ROWS)
layer("dot_matrices", lambda L: L.Dot(-1), STEPS, OTHER_STEPS)
layer("embedding", lambda L: L.Embedding(4, 2, mask_zero=True), WORDS)
layer("layer_normalization", lambda L: L.LayerNormalization([1, -1]), IMAGE)
layer("locally_connected_1d", lambda L: L.LocallyConnected1D(2, 2, 2, activation="tanh"), STEPS)
layer("locally_connected_2d", lambda L: L.LocallyConnected2D(2, (3, 2), data_format=FIRST), IMAGE)
layer("attention", lambda L: L.Attention(True, causal=True), PADDED, OTHER_STEPS, masked=True)
layer("additive_attention", lambda L: L.AdditiveAttention(), STEPS, PADDED, OTHER_STEPS)
layer("time_distributed", lambda L: L.TimeDistributed(L.Dense(2)), PADDED, masked=True)
layer("time_distributed_pooling", lambda L: L.TimeDistributed(L.GlobalMaxPool1D()), IMAGE)
layer(
    "time_distributed_embedding",
    lambda L: L.TimeDistributed(L.Embedding(3, 2, mask_zero=True)),
    integers(2, 2, 2, high=3),
)


@cases.probe(tolerance=1e-4)
def seeded_noise(tf):
    L, x = tf.keras.layers, tf.constant(STEPS)
    np.random.seed(0)
    layers = [L.GaussianNoise(0.5), L.GaussianDropout(0.2), L.AlphaDropout(0.3, seed=1)]
    layers.append(L.SpatialDropout1D(0.5, seed=2))
    return tf.keras.backend.batch_get_value([made(x, training=True) for made in layers])


@cases.probe
def lambdas(tf):
    L, x = tf.keras.layers, tf.keras.Input((3,))
    scaled = L.Lambda(lambda x, by, training: x * by + float(training), arguments={"by": 2})
    shaped = L.Lambda(lambda x: x[:, :2], output_shape=lambda shape: (shape[0], 2))
    model = tf.keras.Model(x, shaped(scaled(x, training=True)))
    twin = tf.keras.models.model_from_json(model.to_json())
    return twin.predict(ROWS), shaped.compute_output_shape((5, 3)).as_list(), sorted(shaped.get_config())


@cases.probe
def what_call_is_given(tf):
    keras, seen = tf.keras, []

    class Inner(keras.layers.Layer):
        def call(self, inputs, **kwargs):
            seen.append(sorted(f"{key}={getattr(value, 'dtype', value)}" for key, value in kwargs.items()))
            return inputs

    class Outer(keras.layers.Layer):
        def call(self, inputs, training=None):
            return Inner()(inputs)

    x = tf.constant(PADDED)
    Outer()(x)
    Outer()(x, True)
    Inner()(keras.layers.Masking()(x))
    with keras.backend.learning_phase_scope(0):
        Outer()(x)
    return seen


@cases.probe
def mistakes(tf):
    L = tf.keras.layers
    rows, wide = tf.keras.Input((3,)), tf.keras.Input((4, 2))
    calls = [
        lambda: L.Add()(rows),
        lambda: L.Add()([rows, wide]),
        lambda: L.Subtract()([rows] * 3),
        lambda: L.Concatenate()([rows, wide]),
        lambda: L.Dot(1)([rows, wide]),
        lambda: L.Permute((0, 1)),
        lambda: L.TimeDistributed(L.Dense(1))(rows),
        lambda: L.ZeroPadding2D((1, 2, 3)),
        lambda: L.ReLU(-1),
        lambda: L.Dense(1, activation="nope"),
        lambda: L.Dense(1).set_weights([ROWS]),
        lambda: L.Dense(1).output,
        lambda: L.deserialize({"class_name": "Mine", "config": {}}),
    ]
    return [raised(call) for call in calls]


@cases.probe
def output_shapes(tf):
    L = tf.keras.layers
    layers = [
        L.Reshape((-1, 2)),
        L.Cropping1D(1),
        L.GlobalMaxPool1D(),
        L.TimeDistributed(L.Dense(2)),
        L.Embedding(2, 5),
    ]
    shapes = [made.compute_output_shape((None, 4, 3)) for made in layers]
    shapes.append(L.Concatenate(1).compute_output_shape([(None, 2), (None, 3)]))
    return [shape.as_list() for shape in shapes]
