"""Old code gets NumPy 1's arithmetic and text, and its files of objects without their code."""

import collections
import datetime
import io
import os
import pickle

import numpy as np
import pytest
import scipy.sparse

from stillflow.formats.numpy_files import load
from stillflow.old_world.shims.arrays import issubdtype
from tests.programs import ROOT, launch, output, write

DATA = ROOT / "tests/data/old_numpy"


def test_arithmetic_and_text_are_numpy_1s(tmp_path):
    printed = output(launch(tmp_path, (DATA / "promotion.py").read_text()))
    assert printed == (DATA / "promotion.txt").read_text().splitlines()


def test_todays_libraries_keep_todays_arithmetic(tmp_path):
    probe = (
        "def types(np): return [x.dtype.name for x in (np.float32(1) + 1, np.ones(1, 'f') * np.float64(2))]"
    )
    installed = tmp_path / "site-packages"
    for name, requirement in (("old", ""), ("new", "Requires-Python: >=3.10")):
        write(installed / f"{name}.py", probe)
        write(installed / f"{name}-1.0.dist-info/METADATA", f"Name: {name}\n{requirement}")
    source = "import numpy as np, old, new; print(*old.types(np), *new.types(np))"
    assert output(launch(tmp_path, source, paths=[str(installed)])) == ["float64 float32 float32 float64"]


def test_other_operands_still_get_their_turn(tmp_path):
    source = """
        import numpy as np, pandas as pd, scipy.sparse, tensorflow as tf
        one, row = np.float32(1), np.float32([1])
        others = tf.constant([2.0]), pd.Series([2]), scipy.sparse.csr_matrix([[2]]), np.ma.array([2])
        print(*(type(one * other).__name__ for other in others), type(row - others[0]).__name__)
        print(np.uint64(4) >> 1, one == "1", {one: "found"}[1], pd.Series([3]).agg(np.add.reduce))
    """
    assert output(launch(tmp_path, source)) == [
        "Tensor Series csr_matrix MaskedArray Tensor",
        "2 False found 3",
    ]


def test_a_warning_names_the_programs_line_once(tmp_path):
    source = """\
        import numpy as np
        for _ in range(2):
            np.ones(1) / 0
            np.float32(1) / 0
            np.divide(1, 0)
    """
    places = [line.split(":")[:2] for line in launch(tmp_path, source).stderr.splitlines()[::2]]
    assert places == [[str(tmp_path / "main.py"), line] for line in "345"]


def test_np_load_is_restricted_unless_the_caller_says(tmp_path):
    source = """
        import fractions
        import numpy as np
        np.save("a.npy", {"w": fractions.Fraction(1, 2)})
        print(np.load("a.npy", allow_pickle=True).item()["w"], flush=True)
        np.load("a.npy")
    """
    result = launch(tmp_path, source)
    assert result.stdout == "1/2\n"
    assert (
        "a.npy" in result.stderr and "fractions.Fraction" in result.stderr and "allow_pickle" in result.stderr
    )


def npy(pickled):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
    return io.BytesIO(file.getvalue() + pickled)


WEIGHTS = {
    "conv": [np.ones((2, 1), ">f4"), np.float32(3), np.matrix([[1]]), np.asfortranarray(np.eye(2))],
    "ragged": np.array([[1], [2, 3]], object),
    "records": np.rec.array([(1, "a")], [("n", "i4"), ("o", "O")]),
    "plain": (
        collections.OrderedDict(a={1}),
        collections.Counter("a"),
        bytearray(b"a"),
        1j,
        range(2),
        b"\xff",
    ),
    "more": [collections.defaultdict(list, a=[1]), datetime.date(2017, 1, 2), np.datetime64("2017")],
}


@pytest.mark.parametrize("protocol", range(6))
def test_data_loads_from_every_protocol(protocol):
    pickled = pickle.dumps(WEIGHTS, protocol)
    assert repr(load(npy(pickled))) == repr(pickle.loads(pickled))
    for layout in ("csr", "csc", "coo", "lil"):
        matrix = scipy.sparse.eye(2, format=layout)
        assert load(io.BytesIO(pickle.dumps(matrix, protocol))).toarray().tolist() == [[1, 0], [0, 1]]


def test_archives_and_python2s_files_load(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", plain=np.ones(1), weights=WEIGHTS)
    with load(tmp_path / "a.npz") as archive:
        assert repr(dict(archive)["weights"].item()["more"]) == repr(WEIGHTS["more"])
    python2 = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\ntcnumpy\ndtype\n"
        b"(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xff'\ntb."
    )
    assert load(npy(python2)).tolist() == [255]
    with pytest.raises(ValueError, match="allow_pickle=False"):
        load(tmp_path / "a.npz", allow_pickle=False)["weights"]


class Reduced:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


def filled(shape, dtype, content):
    return Reduced(*np.ones(1).__reduce__()[:2], (1, shape, dtype, False, content))


@pytest.mark.parametrize(
    "content",
    [
        Reduced(os.mkdir, ("made",)),
        Reduced(eval, ("open('made', 'w')",)),
        Reduced(np.save, ("made", 1)),
        Reduced(np.ndarray, ((1,), np.dtype(object), b"\1" * 8)),
        filled((1,), Reduced(np.dtype, ("O", False, True), (3, "|", None, None, None, -1, -1, 0)), b"\1" * 8),
        filled((9,), np.dtype(object), [1]),
    ],
)
def test_code_and_forged_arrays_are_refused(tmp_path, monkeypatch, content):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", content=np.array([content]))
    pickled = pickle.dumps(content)
    for read in (
        lambda: load(npy(pickled)),
        lambda: load(io.BytesIO(pickled)),
        lambda: load("a.npz")["content"],
    ):
        with pytest.raises(ValueError, match="allow_pickle=True"):
            read()
    assert os.listdir() == ["a.npz"]


def test_a_cut_file_keeps_its_own_error(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(9))
    with pytest.raises(ValueError, match=r"EOF|read all data"):
        load(io.BytesIO((tmp_path / "a.npy").read_bytes()[:-8]))


def test_a_later_library_for_tensorflow_is_old_code(tmp_path):
    probe = """
        import numpy as np
        def sees():
            return hasattr(np, "float") and (np.dtype(np.floating), isinstance(np.dtype("i2"), np.dtype))
    """
    installed = tmp_path / "site-packages"
    for name, line in (("explainer", "Requires-Dist: tensorflow; extra == 'test'"), ("other", "")):
        write(installed / f"{name}.py", probe)
        write(installed / f"{name}-1.0.dist-info/METADATA", f"Name: {name}\nRequires-Python: >=3.9\n{line}")
    source = "import explainer, other; print(*explainer.sees(), other.sees())"
    assert output(launch(tmp_path, source, paths=[str(installed)])) == ["float64 True False"]


def test_a_python_type_stands_for_its_kind():
    kinds = float, int, "float64", np.float64, np.dtype("f8")
    assert [issubdtype(np.float32, kind) for kind in kinds] == [True, False, True, False, False]
    assert [issubdtype(dtype, int) for dtype in (np.int16, np.uint8)] == [True, False]
