"""A JAX that no longer takes what we give it costs speed, says so once, and is not asked again."""

import os

import pytest

from tests.programs import launch, output

TRAINING = """
import numpy as np
import tensorflow as tf

for rows in (300, 400):
    x, weights = tf.placeholder(tf.float32, [rows, 256]), tf.Variable(tf.zeros([256, 256]))
    step = weights.assign_add(tf.matmul(x, x + weights[0] * 0, transpose_a=True))
    with tf.Session() as sess:
        sess.run(weights.initializer)
        for _ in range(12):
            total = sess.run(step, {x: np.ones((rows, 256))})
    print(np.unique(total))
"""
REFUSING = """
import jax
def refuse(*arguments, **options):
    print("asked")
    raise TypeError("no longer")
"""
TOTALS = ["[3600.]", "[4800.]"]


def fall_back(folder, fault):
    """What the program printed, and the one line that we did."""
    result = launch(folder, fault + TRAINING)
    assert result.returncode == 0, result.stderr
    (notice,) = result.stderr.splitlines()
    return result.stdout.splitlines(), notice


def test_a_dropped_option_gives_plain_xla(tmp_path):
    fault = "from stillflow.runtime.backends.cpu import backend; backend.OPTIONS['xla_gone'] = True"
    printed, notice = fall_back(tmp_path, fault)
    assert printed == TOTALS
    assert notice.startswith("stillflow: using plain XLA") and "xla_gone" in notice


@pytest.mark.parametrize(
    "fault",
    [
        "from stillflow.native import ffi; ffi.VERSION = (99, 0)",
        REFUSING + "jax.ffi.ffi_call = refuse",
        REFUSING + "from llvmlite import binding; binding.create_pass_builder = refuse",
    ],
    ids=["version", "call", "llvm"],
)
def test_kernels_that_cannot_be_called_give_plain_xla(tmp_path, fault):
    from stillflow.native.registers import registers

    if registers() is None:
        pytest.skip("this CPU has no kernels of ours")
    printed, notice = fall_back(tmp_path, fault)
    assert printed in (TOTALS, ["asked", *TOTALS])
    assert notice.startswith("stillflow: using plain XLA")


def test_a_step_that_cannot_be_compiled_stays_on_the_host(tmp_path):
    printed, notice = fall_back(tmp_path, REFUSING + "jax.stages.Lowered.compile = refuse")
    assert printed == ["asked", "asked", TOTALS[0], "asked", "asked", TOTALS[1]]
    assert notice.startswith("stillflow: running on NumPy") and "no longer" in notice


def test_a_jax_that_cannot_start_leaves_the_host(tmp_path):
    printed, notice = fall_back(tmp_path, "import sys; sys.modules['jaxlib'] = None")
    assert printed == TOTALS
    assert "JAX could not be started" in notice


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_keeps_off_xla_unless_it_is_known_not_to_have_started(tmp_path):
    source = """
    import os, warnings
    from stillflow.runtime.devices import forking

    def show():
        if not os.fork():
            os._exit(forking.xla_is_lost)
        print(os.WEXITSTATUS(os.wait()[1]))

    warnings.simplefilter("ignore")
    show()
    import jax
    show()
    jax.devices()
    show()
    table = vars(jax._src.xla_bridge).pop("_backends")
    show()
    jax._src.xla_bridge._backends = table
    """
    assert output(launch(tmp_path, source)) == ["0", "0", "1", "1"]
