"""`stillflow freeze` writes the graph that the same code builds for inference."""

import numpy as np
import pytest

import stillflow as tf
from tests.commands import refusal, report
from tests.inference_models import MODELS, layers

DATA = np.random.RandomState(0).rand(16, 5, 5, 2).astype("float32") * 4


def train(folder, model, x, training, feeds=None):
    y = tf.identity(model(x, training), "y")
    loss = tf.reduce_mean(y**2)
    steps = [tf.train.AdamOptimizer(0.01).minimize(loss), tf.get_collection(tf.GraphKeys.UPDATE_OPS)]
    saver = tf.train.Saver()
    with tf.train.SingularMonitoredSession() as sess:
        for _ in range(3):
            sess.run(steps, feeds)
        return saver.save(sess.raw_session(), str(folder / "model"))


def freeze(checkpoint, *options):
    found = report("freeze", checkpoint, "--outputs", "y", "-o", f"{checkpoint}.pb", *options)
    with open(found["output"], "rb") as file:
        return found, tf.GraphDef.FromString(file.read())


def answer(graph_def, feeds):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.import_graph_def(graph_def, name="")
        return sess.run("y:0", feeds)


def wanted(checkpoint, model, resource=False):
    with tf.Graph().as_default(), tf.Session() as sess, tf.variable_scope("", use_resource=resource):
        y = model(tf.constant(DATA[:1]), False)
        tf.train.Saver().restore(sess, checkpoint)
        return sess.run(y)


def pictures():
    return tf.placeholder(tf.float32, [None, 5, 5, 2], "x")


@pytest.mark.parametrize("resource", [False, True], ids=["ref", "resource"])
@pytest.mark.parametrize("flag", ["constant", "placeholder"])
@pytest.mark.parametrize("model", MODELS)
def test_one_picture_gets_the_inference_models_answer(tmp_path, model, flag, resource):
    training = True if flag == "constant" else tf.placeholder_with_default(True, ())
    with tf.variable_scope("", use_resource=resource):
        checkpoint = train(tmp_path, model, pictures(), training, {"x:0": DATA})
    found, frozen = freeze(checkpoint)
    assert found["changes"]
    assert [row["name"] for row in found["inputs"]] == ["x"]
    assert not [node.name for node in frozen.node if "Random" in node.op]
    expected = wanted(checkpoint, model, resource)
    np.testing.assert_allclose(answer(frozen, {"x:0": DATA[:1]}), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "flag",
    [
        lambda: tf.logical_not(tf.placeholder_with_default(False, (), "testing")),
        lambda: tf.identity(tf.Variable(True, trainable=False)),
        lambda: tf.identity(tf.Variable(True, trainable=False, use_resource=True)),
        lambda: tf.cast(tf.placeholder_with_default(np.uint8(1), ()), tf.bool),
    ],
)
def test_a_flag_is_known_by_what_it_chooses(tmp_path, flag):
    checkpoint = train(tmp_path, layers, pictures(), flag(), {"x:0": DATA})
    frozen = freeze(checkpoint)[1]
    assert "Switch" not in {node.op for node in frozen.node}
    np.testing.assert_allclose(answer(frozen, {"x:0": DATA[:1]}), wanted(checkpoint, layers), 1e-4, 1e-5)


def test_other_choices_stay_and_old_feeds_still_work(tmp_path):
    def model(x, keep):
        h = tf.nn.dropout(x * tf.Variable(1.0), keep)
        return tf.cond(tf.placeholder_with_default(False, (), "negate"), lambda: -h, lambda: h)

    checkpoint = train(
        tmp_path, model, pictures(), tf.placeholder(tf.float32, name="keep"), {"x:0": DATA, "keep:0": 0.5}
    )
    found, frozen = freeze(checkpoint)
    assert [row["name"] for row in found["inputs"]] == ["x", "negate"]
    np.testing.assert_equal(
        answer(frozen, {"x:0": DATA, "negate:0": True, "keep:0": 1}), -answer(frozen, {"x:0": DATA})
    )


def from_queue():
    return tf.train.batch(tf.train.slice_input_producer([np.arange(16), DATA]), 4, name="batch")[1]


def from_iterator():
    dataset = tf.data.Dataset.from_tensor_slices(DATA).repeat().batch(4, drop_remainder=True)
    return dataset.make_one_shot_iterator().get_next()


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (from_queue, "batch_1"),
        (from_iterator, "IteratorGetNext"),
        (lambda: tf.placeholder_with_default(from_queue(), [None, 5, 5, 2], "either"), "either"),
    ],
)
def test_a_pipeline_becomes_a_placeholder_for_any_batch(tmp_path, source, name):
    checkpoint = train(tmp_path, layers, source(), True)
    found, frozen = freeze(checkpoint)
    assert [(row["name"], row["op"]) for row in found["inputs"]] == [(name, "Placeholder")]
    np.testing.assert_allclose(
        answer(frozen, {f"{name}:0": DATA[:1]}), wanted(checkpoint, layers), 1e-4, 1e-5
    )


def test_a_batch_size_that_is_built_in_stays(tmp_path):
    checkpoint = train(tmp_path, lambda x, _: tf.reshape(x, [4, -1]) * tf.Variable(1.0), from_queue(), True)
    found, frozen = freeze(checkpoint)
    assert "batch size" in found["changes"][-1]["change"]
    with pytest.raises(ValueError, match="shape"):
        answer(frozen, {"batch_1:0": DATA[:2]})


def mask(x, keep):
    return tf.floor(keep + tf.random_uniform(tf.shape(x)))


@pytest.mark.parametrize("scaled", [lambda x: x / 0.8, lambda x: x * 1.25], ids=["divided", "multiplied"])
def test_dropout_by_hand_goes_with_its_own_scaling_alone(tmp_path, scaled):
    def model(x, training):
        h = x * tf.Variable(1.0) / 255
        return scaled(h) * mask(h, 0.8) if training else h

    checkpoint = train(tmp_path, model, pictures(), True, {"x:0": DATA})
    np.testing.assert_allclose(
        answer(freeze(checkpoint)[1], {"x:0": DATA[:1]}), wanted(checkpoint, model), 1e-5
    )


def without_averages(x, _):
    mean, variance = tf.nn.moments(x, [0, 1, 2])
    return (x - mean) / tf.sqrt(variance + 1e-5) * tf.Variable(1.0)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (without_averages, "rest of its batch"),
        (lambda x, _: tf.nn.fused_batch_norm(x, tf.Variable([1.0, 1]), [0.0, 0])[0], "rest of its batch"),
        (lambda x, _: tf.keras.layers.AlphaDropout(0.5)(x * tf.Variable(1.0), training=True), "at random"),
        (lambda x, _: x * tf.Variable(1.0) / 255 * mask(x, 0.8), "at random"),
        (lambda x, _: x * tf.Variable(1.0) / tf.reduce_sum(x) * mask(x, 0.8) / 0.8, "at random"),
    ],
)
def test_what_cannot_be_converted_is_refused_unless_it_is_kept(tmp_path, model, words):
    checkpoint = train(tmp_path, model, pictures(), True, {"x:0": DATA})
    assert words in refusal("freeze", checkpoint, "--outputs", "y", "-o", tmp_path / "refused.pb")
    assert not (tmp_path / "refused.pb").exists()
    assert not freeze(checkpoint, "--as-is")[0]["changes"]


def test_what_is_part_of_the_model_is_left_alone(tmp_path):
    def model(x, _):
        kernel = tf.get_variable("kernel", [2, 2])
        mean, variance = tf.nn.moments(kernel, [0])
        h = tf.contrib.layers.layer_norm(tf.tensordot(x, (kernel - mean) * tf.rsqrt(variance), 1))
        return tf.contrib.layers.instance_norm(h) + tf.random_normal([], name="latent")

    (change,) = freeze(train(tmp_path, model, pictures(), True, {"x:0": DATA}))[0]["changes"]
    assert change["first"].startswith("latent") and "vary" in change["change"]


def test_statistics_that_were_never_updated_are_pointed_out(tmp_path):
    tf.identity(layers(pictures(), True), "y")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        checkpoint = tf.train.Saver().save(sess, str(tmp_path / "model"))
    assert "UPDATE_OPS" in freeze(checkpoint)[0]["changes"][-1]["change"]
