"""What libraries read off Stillflow's own classes, and habits that 1.15 on Python 3.7 cannot answer for."""

import pytest

import stillflow as tf
from stillflow.api.graphs.transforms import TransformGraph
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
