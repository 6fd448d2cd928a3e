"""What libraries read off Stillflow's own classes, and habits that 1.15 on Python 3.7 cannot answer for."""

import pytest

import stillflow as tf
from stillflow.api.graphs.transforms import TransformGraph
from stillflow.api.scores.metric_learning import pairwise_distance
from tests.programs import launch, output


def test_what_libraries_look_for_on_import_is_there(tmp_path):
    source = """
        import pickle
        import tensorflow as tf
        for kind in tf.keras.Model, tf.keras.Sequential:
            print(kind, pickle.loads(pickle.dumps(kind)) is kind)
        assert type(tf.keras.models.model_from_json(tf.keras.Sequential().to_json())) is kind
        documented = tf.add, tf.nn.relu, tf.train.AdamOptimizer, tf.distributions.Bernoulli.__init__
        import dicom.values, numpy as np
        print(np.testing.dec.skipif(False)(len)([1]), dicom.values.__name__.endswith("values"))
        print(all(isinstance(each.__doc__, str) for each in documented))
    """
    assert output(launch(tmp_path, source)) == [
        "<class 'tensorflow.python.keras.engine.training.Model'> True",
        "<class 'tensorflow.python.keras.engine.sequential.Sequential'> True",
        "1 True",
        "True",
    ]


def test_a_generator_may_end_by_stop_iteration_as_before_python_3_7():
    def numbers():
        source = iter([1, 2])
        while True:
            yield next(source)

    everything = tf.data.Dataset.from_generator(numbers, tf.int32).repeat(2).batch(9)
    with tf.Session() as sess:
        assert sess.run(everything.make_one_shot_iterator().get_next()).tolist() == [1, 2, 1, 2]


def test_a_ref_loop_variable_cannot_be_changed_by_two_names():
    count = tf.Variable(0)

    def body(ref):
        with tf.control_dependencies([count.assign_add(1)]):
            return tf.assign_add(ref, 1)

    with pytest.raises(NotImplementedError, match="second name"):
        tf.while_loop(lambda ref: ref < 4, body, [count._ref()])


def test_a_missing_transform_is_not_an_error_to_ignore():
    with pytest.raises(NotImplementedError, match="quantize_weights"):
        TransformGraph(tf.GraphDef(), [], [], ["quantize_weights(ignore_errors=true)"])


def test_numpy_gives_several_arrays_in_a_list(tmp_path):
    source = """
        import numpy as np
        print(np.block([np.meshgrid(0, range(2)), np.meshgrid(1, range(1))]).tolist())
        several = np.atleast_1d(1, 2), np.broadcast_arrays(1, [2]), np.gradient(np.eye(2)), np.ogrid[:1, :2]
        print({type(each).__name__ for each in several})
        print(np.atleast_2d(1).shape, np.gradient([1, 3]), np.ogrid[:2], np.atleast_1d([[1], [2, 3]]).dtype)
    """
    printed = output(launch(tmp_path, source))
    assert printed == ["[[0, 0], [0, 1], [1, 0]]", "{'list'}", "(1, 1) [2. 2.] [0 1] object"]


def test_tiff_stacks_are_saved_by_the_old_names(tmp_path):
    source = """
        import numpy as np, tifffile
        from skimage.external.tifffile import imsave
        stack = np.arange(60, dtype="u2").reshape(2, 5, 6)
        tifffile.imsave("packed.tif", stack, compress=6)
        imsave("plain.tif", stack)
        with tifffile.TiffWriter("pages.tif") as writer:
            for page in stack:
                writer.save(page)
        for name in ("packed", "plain", "pages"):
            with tifffile.TiffFile(name + ".tif") as file:
                print(np.array_equal(file.asarray(), stack), int(file.pages[0].compression))
    """
    assert output(launch(tmp_path, source)) == ["True 8", "True 1", "True 1"]


def test_layers_and_partitioned_variables_have_their_private_attributes(tmp_path):
    source = """
        import tensorflow as tf
        Dense = tf.keras.layers.Dense
        class Block(tf.keras.layers.Layer):
            def __init__(self):
                super().__init__()
                self._layers = [Dense(1, name="own")]
                self._layers.append(Dense(1, name="later"))
            def call(self, x):
                return self._layers[1](self._layers[0](x))
        model = tf.keras.Sequential([Dense(1, input_shape=(1,), name="first"), Block()])
        print(*(type(layer).__name__ for layer in model._layers), len(model.layers[0]._layers))
        print(*(layer.name for layer in model.layers[1]._layers), len(model.weights))
        parts = tf.get_variable("parts", [4, 3], partitioner=tf.fixed_size_partitioner(2))
        print(parts._name, parts._shape, parts._dtype.name)
    """
    assert output(launch(tmp_path, source)) == [
        "InputLayer Dense Block 0",
        "own later 6",
        "parts (4, 3) float32",
    ]


def test_metric_learning_has_gradients_without_distance_or_negatives():
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.constant([[0.0, 3], [4, 0], [4, 0]])
        distances = pairwise_distance(rows)
        loss = tf.contrib.losses.metric_learning.lifted_struct_loss([0, 0, 0], rows)
        assert session.run(distances).tolist() == [[0, 5, 5], [5, 0, 0], [5, 0, 0]]
        assert session.run(tf.gradients(distances, rows)[0][0]) == pytest.approx([-3.2, 2.4])
        assert session.run(loss) == 0
        assert not session.run(tf.gradients(loss, rows)[0]).any()
