"""What Stillflow lacks says so, and private paths import as they did."""

import pytest

import stillflow as tf
from tests.programs import launch, output

HAD, NEVER = "TensorFlow 1.15 had it", "TensorFlow 1.15 did not have it"


@pytest.mark.parametrize(
    ("expression", "facts"),
    [
        ("tf.function", [HAD, "TensorFlow 2's API", "no decorator"]),
        ("tf.py_function", [HAD, "tf.py_func", "Eager execution"]),
        ("tf.contrib.eager", [HAD, "Eager execution", "tf.Session"]),
        ("tf.random.set_seed", [NEVER, "it is TensorFlow 2's", "tf.set_random_seed"]),
        ("tf.tpu.replicate", [HAD, "TPUs", "use_tpu=False"]),
        ("tf.load_op_library", [HAD, "Compiled custom ops", "tf.py_func"]),
        ("tf.train.sdca_fprint", [HAD, "'tensorflow.train'", "docs/compatibility.md"]),
        ("tf.image.resize_imagse", [NEVER, "'tensorflow.image'", "Did you mean tf.image.resize_images?"]),
        ("tf.AdamOptimizer", [NEVER, "Did you mean tf.train.AdamOptimizer?"]),
    ],
)
def test_a_missing_name_says_whether_1_15_had_it_and_what_to_use(expression, facts):
    with pytest.raises(AttributeError) as caught:
        eval(expression, {"tf": tf})
    assert [fact for fact in facts if fact not in str(caught.value)] == []


def test_turning_on_eager_execution_says_what_to_do():
    with pytest.raises(NotImplementedError, match=r"Eager execution.*tf\.Session"):
        tf.enable_eager_execution()


def test_every_form_of_import_gives_the_reason(tmp_path):
    source = """
        import importlib.util
        for statement in [
            "import tensorflow.contrib.eager as tfe",
            "from tensorflow.contrib import eager",
            "from tensorflow.image import resize_imagse",
            "from tensorflow.python.framework.load_library import load_op_library",
            "import tensorflow.python.ops.nothing",
        ]:
            try:
                exec(statement)
            except ImportError as error:
                print(type(error).__name__, error)
        print(importlib.util.find_spec("tensorflow.contrib.eager"))
    """
    expected = [
        f"ModuleNotFoundError No module named 'tensorflow.contrib.eager'. {HAD}",
        f"ImportError cannot import name 'eager' from 'tensorflow.contrib'. {HAD}",
        "Did you mean tf.image.resize_images?",
        "Compiled custom ops",
        NEVER,
        "None",
    ]
    lines = output(launch(tmp_path, source))
    assert [(line, text) for line, text in zip(lines, expected) if text not in line] == []
    assert len(lines) == len(expected)


def test_private_modules_hold_what_they_held(tmp_path):
    source = """
        import builtins
        import tensorflow as tf
        from tensorflow.python import debug
        from tensorflow.python.ops import gen_array_ops, gen_nn_ops, histogram_ops
        from tensorflow.python.ops import math_ops, nn_grad, rnn_cell
        from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope
        from tensorflow.contrib.framework.python.ops import arg_scope
        from tensorflow.python.eager import context
        assert arg_scope is tf.contrib.slim.arg_scope and add_arg_scope is tf.contrib.slim.add_arg_scope
        assert context.in_graph_mode() and not context.in_eager_mode()
        assert histogram_ops.histogram_fixed_width is tf.histogram_fixed_width
        assert rnn_cell.math_ops is math_ops
        for module in ["math_ops", "array_ops", "rnn_cell", "control_flow_ops", "seq2seq"]:
            names = {}
            exec(f"from tensorflow.python.ops.{module} import *", names)
            print(sorted(name for name in names if hasattr(builtins, name)))
        image = tf.reshape([1.0, 4.0, 3.0, 2.0], [1, 2, 2, 1])
        window = [1, 2, 2, 1]
        pooled = gen_nn_ops.max_pool(image, window, window, "VALID")
        spread = gen_nn_ops._max_pool_grad(image, pooled, pooled, window, window, padding="VALID")
        joined = gen_array_ops.concat(0, [[1], [2]], "joined")
        values = tf.Session().run([spread, joined, gen_array_ops.unique(joined).idx])
        print(*(value.ravel() for value in values))
        print(joined.name, hasattr(debug, "LocalCLIDebugHook"))
    """
    assert output(launch(tmp_path, source)) == [
        "['abs', 'complex', 'pow', 'range', 'round']",
        "['slice']",
        "[]",
        "['tuple']",
        "[]",
        "[0. 4. 0. 0.] [1 2] [0 1]",
        "joined:0 False",
    ]
