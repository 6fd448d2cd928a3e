"""Files of format version 1 that name Stillflow's own modules."""

import base64
import importlib.util
import marshal
import pathlib

import numpy as np
import pytest

import stillflow as tf
from tests.programs import launch, output

VOCABULARY = pathlib.Path(__file__).parent / "data/format_1/vocabulary.pickle"
keras = tf.keras


def test_a_vocabulary_is_restored():
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor.restore(str(VOCABULARY))
    assert next(processor.transform(["d a x"])).tolist() == [4, 1, 0]


def test_a_program_unpickles_a_vocabulary(tmp_path):
    source = """
        import pickle, sys
        print(*next(pickle.load(open(sys.argv[1], "rb")).transform(["d a x"])))
    """
    assert output(launch(tmp_path, source, VOCABULARY)) == ["4 1 0"]


@pytest.mark.parametrize(
    ("function", "module", "closure"),
    [
        (keras.activations.softmax, "api.keras.activations", None),
        (keras.backend.stop_gradient, "api.keras.backend.flow", None),
        (keras.backend.square, "api.math.elementwise", ["square"]),
    ],
)
def test_a_lambda_layer_finds_our_function(function, module, closure):
    code = base64.b64encode(importlib.util.MAGIC_NUMBER + marshal.dumps(function.__code__)).decode()
    config = {"function": [code, None, closure], "function_type": "lambda", "module": f"stillflow.{module}"}
    assert keras.layers.Lambda.from_config(config).function is function


def test_a_model_with_our_functions_reloads(tmp_path):
    layers = [keras.layers.Lambda(keras.backend.square, input_shape=(1,)), keras.layers.Lambda(tf.negative)]
    keras.Sequential(layers).save(tmp_path / "model.h5")
    assert keras.models.load_model(tmp_path / "model.h5").predict(np.array([[3.0]])).tolist() == [[-9.0]]
