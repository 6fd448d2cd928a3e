"""`stillflow check`."""

from tests.programs import STILLFLOW, execute, write


def check(folder, target="."):
    result = execute([*STILLFLOW, "check", target], folder)
    assert result.stderr == ""
    return result.returncode, result.stdout.splitlines()


def test_it_lists_what_stands_in_the_way_without_running_anything(tmp_path):
    source = """\
        import tensorflow as tf, absent_package, helpers
        from tensorflow.python.ops import array_ops, absent_ops
        open("ran", "w")
        image = tf.image
        def build(x):
            return image.flip_up_down(image.absent(x)), array_ops.absent, tf.flags.FLAGS.rate
        def other(image):
            return image.shape, absent_package.thing
        tf.enable_eager_execution()
    """
    write(tmp_path / "train.py", source)
    write(tmp_path / "lib/helpers.py", "x = = 1")
    write(tmp_path / "env/pyvenv.cfg", "")
    write(tmp_path / "env/tool.py", "import absent_too")
    status, lines = check(tmp_path)
    assert [line.partition(". ")[0] for line in lines] == [
        "lib/helpers.py:1: error: cannot be read as Python 2 or 3: invalid syntax",
        "train.py:1: error: the package absent_package is not installed",
        "train.py:2: error: tensorflow.python.ops.absent_ops is not in Stillflow",
        "train.py:6: error: tensorflow.image.absent is not in Stillflow",
        "train.py:6: error: tensorflow.python.ops.array_ops.absent is not in Stillflow",
        "train.py:9: error: tensorflow.enable_eager_execution is not supported by Stillflow",
        "Files read: 2",
    ]
    assert status == 1
    assert not (tmp_path / "ran").exists()


def test_shims_python2_and_fallbacks_do_not_stand_in_the_way(tmp_path):
    source = """\
        import cPickle, numpy as np, model
        from scipy.misc import imread
        try:
            import absent_package
        except ImportError:
            pass
        print np.zeros(1, np.float).tostring()
    """
    write(tmp_path / "train.py", source)
    write(tmp_path / "model.py", "import tensorflow as tf\nif hasattr(tf, 'absent'): tf.absent()")
    write(tmp_path / "unused.py", "import absent_too")
    status, lines = check(tmp_path, "train.py")
    assert [line.partition(" is ")[0] for line in lines] == [
        "model.py:2: note: tensorflow.absent",
        "train.py:2: note: scipy.misc.imread",
        "train.py:4: note: the package absent_package",
        "train.py:7: note: .tostring()",
        "train.py:7: note: numpy.float",
        "train.py:7: note: this",
        "Files read: 2. Findings: 6, with nothing in the way.",
    ]
    assert status == 0


def test_a_path_with_nothing_to_read_is_an_error(tmp_path):
    for target, cause in (("missing", "does not exist"), (".", "no .py files")):
        result = execute([*STILLFLOW, "check", target], tmp_path)
        assert result.returncode == 2
        assert cause in result.stderr
