"""What the recorded cases for the model libraries cannot show."""

import numpy as np
import pytest

import stillflow as tf
from tests.programs import ROOT, STILLFLOW, execute, launch, output


def test_example_fine_tunes_and_freezes(tmp_path):
    lines = output(execute([*STILLFLOW, "run", ROOT / "examples/finetune_and_freeze.py"], tmp_path))
    assert lines[-1] == "accuracy of the frozen graph: 1.00"
    assert tf.train.latest_checkpoint(str(tmp_path / "finetuned")).endswith("model.ckpt-50")


def test_private_paths_lead_to_the_same_objects(tmp_path):
    source = """
        import tensorflow as tf
        import tensorflow.contrib.slim.nets
        from tensorflow.contrib.framework.python.ops import add_arg_scope, variables
        from tensorflow.contrib.layers.python.layers import batch_norm, initializers, layers
        from tensorflow.contrib.slim.python.slim.nets import inception_v3, resnet_v1
        from tensorflow.contrib.training.python.training.hparam import HParams
        from tensorflow.python.layers.core import Dense

        slim = tf.contrib.slim
        print(all(ours is theirs for ours, theirs in [
            (add_arg_scope, slim.add_arg_scope), (variables.model_variable, slim.model_variable),
            (batch_norm, slim.batch_norm), (layers.conv2d, slim.conv2d), (initializers, slim.initializers),
            (resnet_v1, slim.nets.resnet_v1), (inception_v3.inception_v3, slim.nets.inception.inception_v3),
            (HParams, tf.contrib.training.HParams), (Dense, tf.layers.Dense),
        ]))
    """
    assert output(launch(tmp_path, source)) == ["True"]


@pytest.mark.parametrize("name", ["conv2d", "conv2d_transpose", "separable_conv2d", "max_pooling2d"])
def test_channels_first_agrees_with_channels_last(name):
    sizes = (2, 2) if "pool" in name else (4, 3, 2)
    images = np.random.default_rng(0).normal(size=(2, 5, 6, 3)).astype("float32")
    with tf.Graph().as_default(), tf.variable_scope("", reuse=tf.AUTO_REUSE), tf.Session() as sess:
        layer = getattr(tf.layers, name)
        last = layer(images, *sizes, name="shared")
        first = layer(images.transpose(0, 3, 1, 2), *sizes, data_format="channels_first", name="shared")
        for variable in tf.global_variables():
            variable.load(np.random.default_rng(1).normal(size=variable.shape.as_list()))
        np.testing.assert_allclose(sess.run(first).transpose(0, 2, 3, 1), sess.run(last), atol=1e-5)


def test_reversible_block_runs_backwards():
    with tf.Graph().as_default(), tf.Session() as sess:
        block = tf.contrib.layers.RevBlock(*[lambda x: tf.layers.dense(x, 2, tf.tanh)] * 2, num_layers=2)
        halves = np.float32([[[1, 2]], [[3, 4]]])
        restored = block.backward(*block.forward(*halves))
        sess.run(tf.global_variables_initializer())
        np.testing.assert_allclose(sess.run(restored), halves, atol=1e-5)
        assert len(tf.global_variables()) == 8


def test_a_refused_override_changes_no_setting():
    settings = tf.contrib.training.HParams(rate=0.1, layers=2)
    with pytest.raises(ValueError, match="Could not cast hparam 'layers'"):
        settings.parse_json('{"rate": 0.5, "layers": "three"}')
    assert settings.values() == {"rate": 0.1, "layers": 2}


def test_deprecations_warn_once_and_only_when_they_apply(caplog):
    framework = tf.contrib.framework

    @framework.deprecated_arg_values(None, "Use fast.", mode="slow")
    @framework.deprecated_args("2020-01-01", "Use axis.", ("dim", None))
    def reduce(x, dim=None, mode="fast"):
        return x

    assert reduce(1, None) == 1 and not caplog.messages
    reduce(1, np.arange(2)), reduce(1, dim=0), reduce(1, mode="slow")
    assert [message.splitlines()[-1] for message in caplog.messages] == ["Use axis.", "Use fast."]


def test_minimize_says_that_it_ignores_the_list_to_decay(caplog):
    with tf.Graph().as_default():
        weight = tf.Variable(1.0)
        tf.contrib.opt.AdamWOptimizer(0.1).minimize(weight * 2, decay_var_list=[weight])
    assert "pass it to apply_gradients" in caplog.text
