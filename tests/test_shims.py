"""What old code gets back from its libraries, and that nobody else does."""

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from PIL import Image

from stillflow.old_world.ownership import is_old_code
from stillflow.old_world.shims.libraries import imp
from stillflow.old_world.shims.libraries import scipy_misc as images
from stillflow.old_world.shims.table import OLD_LIBRARIES
from stillflow.old_world.shims.views import load
from tests.programs import STILLFLOW, execute, launch, output, write


def test_old_code_runs(tmp_path):
    source = """
        import collections, pickle, time
        import numpy as np, scipy.misc
        from collections import Iterable, OrderedDict
        from PIL import Image
        from scipy.misc import imread, logsumexp
        from scipy.sparse.linalg.eigen.arpack import eigsh
        from sklearn import cross_validation
        from sklearn.externals import joblib
        print(np.float is float, np.object, np.NaN, np.product([2, 3]), np.asscalar(np.ones(1)))
        print(np.array([[1], [2, 3]]).shape, np.asarray([np.ones((2, 1)), np.ones((2, 3))]).shape)
        print(np.fromstring(np.uint16([1, 2]).tostring(), np.uint16), np.linspace(0, 1, 2.0))
        np.save("weights.npy", {"w": 1})
        print(np.load("weights.npy").item(), np.vstack(row for row in [[1], [2]]).shape)
        print(Iterable is collections.abc.Iterable, time.clock() > 0, Image.ANTIALIAS == Image.LANCZOS)
        scipy.misc.imsave("a.png", np.array([[0.0, 0.5]]))
        print(imread("a.png"), [test.tolist() for _, test in cross_validation.KFold(4, n_folds=2)])
        print(pickle.loads(pickle.dumps(np)).__name__, joblib.dump.__module__.partition(".")[0])
    """
    assert output(launch(tmp_path, source)) == [
        "True <class 'object'> nan 6 1.0",
        "(2,) (2,)",
        "[1 2] [0. 1.]",
        "{'w': 1} (2, 1)",
        "True True True",
        "[[  0 255]] [[0, 1], [2, 3]]",
        "numpy joblib",
    ]


def test_what_keras_2_and_tflearn_rely_on(tmp_path):
    source = """
        import h5py, numpy as np, tensorflow as tf
        from tensorflow.contrib.rnn.python.ops import core_rnn_cell
        from tensorflow.python.framework import ops
        from tensorflow.python.keras.layers.core import Dense
        with h5py.File("a.h5", "w") as file:
            file.attrs.update(raw=b"a", text="b", names=[b"c"], number=1)
            print(*(file.attrs[name] for name in ("raw", "text", "names", "number")))
        x = tf.zeros([2])
        print(np.shape([x, x, x]), isinstance(x, ops._TensorLike), len(x.shape._dims))
        class Asker:
            def _set_device(self, device):
                print(device.device_type)
        with tf.device("/cpu:0"):
            x.graph._apply_device_functions(Asker())
    """
    assert output(launch(tmp_path, source)) == ["b'a' b [b'c'] 1", "(3,) True 1", "CPU"]


def test_only_old_packages_see_the_shims(tmp_path):
    probe = """
        import collections, numpy as np
        def sees():
            try:
                ragged = np.array([[1], []]).shape == (2,)
            except ValueError:
                ragged = False
            return {ragged, hasattr(np, "float"), hasattr(collections, "Set"), hasattr(np.ones(1), "ptp")}
    """
    installed = tmp_path / "site-packages"
    for name, requirement in (("old", ""), ("new", "Requires-Python: >=3.10")):
        write(installed / name / "__init__.py", probe)
        write(installed / f"{name}-1.0.dist-info/METADATA", f"Name: {name}\n{requirement}")
    write(installed / "renamed/__init__.py", probe)
    write(installed / "dm_other-1.0.dist-info/METADATA", "Name: dm-other")
    write(installed / "dm_other-1.0.dist-info/top_level.txt", "renamed\n")
    source = "import numpy as np, old, new, renamed; print(np.int, old.sees() | renamed.sees(), new.sees())"
    assert output(launch(tmp_path, source, paths=[str(installed)])) == ["<class 'int'> {True} {False}"]


@pytest.mark.parametrize(
    ("requirement", "newest", "is_old"),
    [
        ("", 0, True),
        (">=3.5", 7, True),
        (">=2.7, !=3.0.*, <4", 8, True),
        ("!=3.0.*,>=3.6.1", 0, True),
        ("", 12, False),
        (">=3.6", 13, False),
        (">= 3.9", 0, False),
        (">=3.10", 10, False),
    ],
)
def test_a_package_is_old_by_the_pythons_that_it_names(tmp_path, requirement, newest, is_old):
    lines = ["Name: some", "Classifier: Programming Language :: Python :: 3"]
    lines += [f"Requires-Python: {requirement}"] if requirement else []
    lines += [f"Classifier: Programming Language :: Python :: 3.{minor + 1}" for minor in range(newest)]
    write(tmp_path / "site-packages/some-1.0.dist-info/METADATA", "\n".join(lines))
    assert is_old_code({"__file__": str(tmp_path / "site-packages/some/part.py")}) == is_old


def test_an_old_release_of_a_library_is_left_as_it_is(tmp_path):
    write(tmp_path / "site-packages/gym/__init__.py", "__version__ = '0.15.4'; make = str.upper")
    source = "import gym, sys; print(gym.make('own'), gym is sys.modules['gym'])"
    assert output(launch(tmp_path, source, paths=[str(tmp_path / "site-packages")])) == ["OWN True"]


def test_an_array_of_one_element_is_a_number(tmp_path):
    source = """
        import math
        import numpy as np
        one, row = np.float32([[2.5]]), np.zeros(1)
        class Later(np.ndarray):
            pass
        row[0] = one[0]
        print("%.1f %d" % (one, one), row, float(np.matrix(one)), int(one.view(Later)), math.floor(one))
        try:
            float(np.ones(2))
        except TypeError:
            print(float(np.array(3)), int(np.array([2**62 + 1])) % 2)
    """
    assert output(launch(tmp_path, source)) == ["2.5 2 [2.5] 2.5 2 2", "3.0 1"]


def test_an_array_of_one_integer_is_a_size(tmp_path):
    source = """
        import gzip, io
        import numpy as np
        stream = gzip.open(io.BytesIO(gzip.compress(bytes([0, 0, 0, 2, 5, 6, 7, 8]))))
        def read():
            side = np.frombuffer(stream.read(4), ">u4")
            cells = np.frombuffer(stream.read(side * side), np.uint8).reshape(side, side)
            print(cells.tolist(), "abc"[side], cells[side - 1].shape, [1, 2] * side)
        read()
        print(bytes(np.uint8([3])))
    """
    assert output(launch(tmp_path, source)) == ["[[5, 6], [7, 8]] c (1, 2) [2 4]", r"b'\x03'"]


def test_warnings_that_came_after_the_code_are_shown_only_on_request(tmp_path):
    source = "mode = 'a'\nprint(mode is not 'b')"
    assert launch(tmp_path, source).stderr == ""
    assert "SyntaxWarning" in launch(tmp_path, source, PYTHONWARNINGS="default").stderr


def test_a_function_sent_to_a_worker_keeps_its_shims(tmp_path):
    source = """
        import joblib, numpy as np
        def total(x):
            return np.asscalar(np.ones(1, np.int)) + x
        print(joblib.Parallel(2)(joblib.delayed(total)(x) for x in (1, 2)))
    """
    assert output(launch(tmp_path, source)) == ["[2, 3]"]


def test_a_schema_module_from_an_old_protoc(tmp_path):
    schema = descriptor_pb2.FileDescriptorProto(name="net.proto", package="old")
    schema.message_type.add(name="Layer").field.add(name="size", number=200, type=3, default_value="7")
    schema.enum_type.add(name="Phase").value.add(name="TEST", number=1)
    module = f"""
        from google.protobuf import descriptor as _descriptor
        DESCRIPTOR = _descriptor.FileDescriptor(
            name="net.proto", serialized_pb={schema.SerializeToString().decode("latin-1")!a})
        _LAYER = _descriptor.Descriptor(name="Layer", fields=[_descriptor.FieldDescriptor(default_value=7L)])
    """
    write(tmp_path / "protos/net_pb2.py", module)
    source = """
        import pickle
        from protos import net_pb2
        print(net_pb2.Layer().size, pickle.loads(pickle.dumps(net_pb2.Layer(size=3))).size, net_pb2.TEST)
    """
    assert output(launch(tmp_path, source, STILLFLOW_PYTHON2="0")) == ["7 3 1"]


def test_no_shims(tmp_path):
    write(tmp_path / "main.py", "import time; print(hasattr(time, 'clock'))")
    assert output(execute([*STILLFLOW, "run", "--no-shims", "main.py"], tmp_path)) == ["False"]


def test_no_library_is_imported_for_its_shims(tmp_path):
    source = "import collections, sys, time; print({'numpy', 'scipy', 'PIL', 'fissix'} & sys.modules.keys())"
    assert output(launch(tmp_path, source)) == ["set()"]


@pytest.mark.parametrize(("size", "shape"), [((3, 5), (3, 5, 3)), (50, (2, 3, 3)), (2.0, (8, 12, 3))])
def test_imresize_takes_a_size_a_percentage_or_a_fraction(size, shape):
    resized = images.imresize(np.linspace(-1, 1, 72).reshape(4, 6, 3), size, "nearest")
    assert (resized.shape, resized.dtype) == (shape, np.uint8)


def test_imread_expands_a_palette_and_flattens(tmp_path):
    Image.new("RGB", (2, 1), (255, 0, 0)).convert("P").save(tmp_path / "red.png")
    assert images.imread(tmp_path / "red.png").tolist() == [[[255, 0, 0]] * 2]
    np.testing.assert_allclose(images.imread(tmp_path / "red.png", flatten=True), [[76.245] * 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "pieces"),
    [
        ((r"(\W+)?", "Where is it?"), ["Where", " ", "is", " ", "it", "?", ""]),
        ((rb"(\s+)?", b"a b  c", 1), [b"a", b" ", b"b  c"]),
        ((r"\s*", "a b"), ["", "a", "", "b", ""]),
        ((r"(,)|;", "a;b"), ["a", None, "b"]),
        ((r"(?=[A-Z])", "oneTwo"), ["one", "Two"]),
        ((r",\s*", "a, b"), ["a", "b"]),
    ],
)
def test_only_a_split_that_python_3_7_breaks_gives_the_earlier_result(arguments, pieces):
    assert eval("split(*a)", {"split": load(OLD_LIBRARIES.changed["re.split"]), "a": arguments}) == pieces


def test_code_that_is_plainly_python3_splits_as_today():
    assert load(OLD_LIBRARIES.changed["re.split"])("( )?", "a") == ["", None, "a", None, ""]


def test_renamed_keywords_keep_their_old_names(tmp_path):
    source = """
        from sklearn.manifold import TSNE
        from sklearn import preprocessing
        encoder = preprocessing.OneHotEncoder(sparse=False)
        print(TSNE(n_iter=300).max_iter, encoder.fit_transform([[1], [2]])[0])
    """
    assert output(launch(tmp_path, source)) == ["300 [1. 0.]"]


def test_cast_is_a_table_of_conversions():
    converted = load(OLD_LIBRARIES.removed["numpy.cast"])[np.float32]([1, 2])
    assert (converted.tolist(), converted.dtype) == ([1, 2], np.float32)


def test_imp_finds_and_loads_a_module(tmp_path):
    write(tmp_path / "old_settings.py", "rate = 3")
    file, path, description = imp.find_module("old_settings", [str(tmp_path)])
    with file:
        assert imp.load_module("old_settings", file, path, description).rate == 3


def test_json_takes_a_mean_of_losses(tmp_path):
    source = """
        import json, sys
        import numpy as np
        mean = sum(np.float32([1, 2])) / 2
        json.dump([mean], sys.stdout)
        print(json.dumps({"loss": mean}), json.dumps(np.ones(1), default=list))
    """
    assert output(launch(tmp_path, source)) == ['[1.5]{"loss": 1.5} [1.0]']


def test_a_latex_preamble_may_be_a_list(tmp_path):
    source = """
        import matplotlib as mpl
        mpl.rcParams.update({"pgf.preamble": ["a", "b"], "font.serif": ["c"]})
        mpl.rcParams["text.latex.preamble"] = ["d"]
        with mpl.rc_context({"font.size": 3}):
            print([mpl.rcParams[key] for key in ("pgf.preamble", "font.serif", "text.latex.preamble")])
    """
    assert output(launch(tmp_path, source)) == [str(["a\nb", ["c"], "d"])]


def test_reshape_takes_its_old_keywords(tmp_path):
    source = """
        import numpy as np
        print(np.reshape(a=[1, 2], newshape=[1, 2]), np.reshape([[1, 2], [3, 4]], 4, "F"))
    """
    assert output(launch(tmp_path, source)) == ["[[1 2]] [1 3 2 4]"]
