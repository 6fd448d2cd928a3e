"""`stillflow diff`, `freeze` and `convert`."""

import functools
import pathlib

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import stillflow as tf
from tests import checkpoint_samples
from tests.commands import BATCH, contents, export_doubler, invoke, refusal, report, save_classifier


def changes(rows):
    return {row["name"]: row["change"] for row in rows}


def run_frozen(path, fetch, feeds, first=()):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
        sess.run(list(first))
        return sess.run(fetch, feeds)


def save(prefix):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return tf.train.Saver().save(sess, str(prefix))


def test_diff_finds_names_shapes_types_and_values(tmp_path):
    same = {"nan": [np.nan, np.inf], "text": b"a"}
    np.savez(tmp_path / "a.npz", **same, old=1, shape=[1], type=1, near=[1.0, 2.0], big=2**60, broke=1.0)
    np.savez(
        tmp_path / "b.npz",
        **same,
        new=1,
        shape=[1, 2],
        type=1.0,
        near=[1.0, 2.25],
        big=2**60 + 1,
        broke=np.nan,
    )
    command = ["diff", tmp_path / "a.npz", tmp_path / "b.npz"]
    rows = report(*command, status=1)["tensors"]
    fixed = {"old": "only in A", "new": "only in B", "shape": "shape", "type": "dtype", "broke": "values"}
    assert changes(rows) == {**fixed, "near": "values", "big": "values"}
    assert {"name": "near", "change": "values", "differing": 1, "of": 2, "largest_difference": 0.25} in rows
    assert changes(report(*command, "--tolerance", 1, status=1)["tensors"]) == fixed


def test_diff_sees_through_versions_and_shards():
    folder = checkpoint_samples.FOLDER
    assert "Same: yes" in invoke("diff", folder / "v1_sharded", folder / "v2.index").stdout


def test_diff_compares_graphs_when_it_is_given_graphs(tmp_path):
    sharded = functools.partial(tf.train.Saver, sharded=True)
    for name, classes in [("a", 3), ("b", 3), ("c", 5)]:
        save_classifier(tmp_path / name, classes, saver=sharded)
    assert report("diff", tmp_path / "a.meta", tmp_path / "b.meta")["nodes"] == []
    found = report("diff", tmp_path / "a.meta", tmp_path / "c.meta", status=1)
    assert (changes(found["nodes"])["net/w"], changes(found["tensors"])["net/w"]) == (
        "attribute shape",
        "shape",
    )
    assert "nodes" not in report("diff", tmp_path / "a", tmp_path / "c", status=1)
    (tmp_path / "c.index").unlink()
    assert "cannot be compared" in refusal("diff", checkpoint_samples.FOLDER / "v2", tmp_path / "c.meta")


def renaming_saver():
    return tf.train.Saver({f"old/{variable.op.name}": variable for variable in tf.global_variables()})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_resource": True},
        {"partitioner": tf.fixed_size_partitioner(2)},
        {"saver": renaming_saver},
        {"saver": functools.partial(tf.train.Saver, write_version=1, sharded=True)},
    ],
)
def test_a_frozen_graph_gives_the_same_answers_with_no_devices(tmp_path, options):
    expected = save_classifier(tmp_path / "m", **options)
    found = report("freeze", tmp_path, "--outputs", "logits:0", "-o", tmp_path / "out" / "m.pb")
    assert [row["name"] for row in found["inputs"]] == ["x"]
    np.testing.assert_allclose(
        run_frozen(tmp_path / "out" / "m.pb", "logits:0", {"x:0": BATCH}), expected, 1e-6
    )


def test_freeze_suggests_outputs_and_writes_nothing(tmp_path):
    save_classifier(tmp_path / "m")
    before, command = contents(tmp_path), ["freeze", tmp_path, "-o", tmp_path / "m.pb"]
    assert report(*command[:2])["likely_outputs"][0]["name"] == "logits"
    assert "such as --outputs logits" in refusal(*command)
    assert "Similar names: logits" in refusal(*command, "--outputs", "loss, logit")
    assert "never overwritten" in refusal(*command[:3], tmp_path / "m.meta", "--outputs", "loss", "--force")
    assert contents(tmp_path) == before


def test_freeze_takes_a_saved_model_or_a_separate_graph(tmp_path):
    export_doubler(tmp_path / "export")
    assert report("freeze", tmp_path / "export")["likely_outputs"][0]["name"] == "y"
    invoke("freeze", tmp_path / "export", "--outputs", "y", "-o", tmp_path / "y.pb")
    np.testing.assert_array_equal(run_frozen(tmp_path / "y.pb", "y:0", {"x:0": BATCH}), BATCH * 2)

    tf.negative(tf.Variable(0.0, name="factor"), "z")
    graph = tf.train.write_graph(tf.get_default_graph(), str(tmp_path), "other.pbtxt")
    invoke("freeze", tmp_path / "export", "--graph", graph, "--outputs", "z", "-o", tmp_path / "z.pb")
    assert run_frozen(tmp_path / "z.pb", "z:0", {}) == -2


@pytest.mark.parametrize("use_resource", [False, True])
def test_writes_to_variables_are_dropped_only_on_request(tmp_path, use_resource):
    mean, training = tf.Variable(3.0, use_resource=use_resource), tf.placeholder(tf.bool, (), "training")

    def update():
        with tf.control_dependencies([tf.assign_sub(mean, 1.0)]):
            return tf.constant(7.0)

    tf.identity(tf.cond(training, update, lambda: mean * 2), "y")
    command = ["freeze", save(tmp_path / "m"), "--outputs", "y", "-o", tmp_path / "m.pb", "--as-is"]
    assert "--drop-updates" in refusal(*command)
    assert len(report(*command, "--drop-updates")["updates_dropped"]) == 1
    assert [run_frozen(tmp_path / "m.pb", "y:0", {"training:0": flag}) for flag in (False, True)] == [6, 7]


def test_freeze_keeps_what_fills_tables_and_runs_nothing(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [5.0]), 0.0)
    with tf.control_dependencies([tf.write_file(str(tmp_path / "ran"), "yes")]):
        scale = tf.Variable(2.0)
        tf.multiply(table.lookup(tf.constant("a")), scale, "y")
    found = report("freeze", save(tmp_path / "m"), "--outputs", "y", "-o", tmp_path / "m.pb")
    assert not (tmp_path / "ran").exists()
    assert run_frozen(tmp_path / "m.pb", "y:0", {}, found["run_first"]) == 10


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_every_type_goes_there_and_back(tmp_path, suffix):
    source, middle = checkpoint_samples.FOLDER / "v2", tmp_path / f"w{suffix}"
    assert "strings" in refusal("convert", source, "-o", middle)
    assert not list(tmp_path.iterdir())
    invoke("convert", source, "-o", middle, "--exclude", "strings")
    loaded = np.load(middle) if suffix == ".npz" else safetensors.numpy.load_file(middle)
    invoke("convert", middle, "-o", tmp_path / "new" / "model.ckpt")
    reader = tf.train.load_checkpoint(str(tmp_path / "new"))
    for name in checkpoint_samples.VALUES.keys() - {"strings"}:
        for value in (loaded[name], reader.get_tensor(name)):
            np.testing.assert_array_equal(value, checkpoint_samples.VALUES[name], strict=True)


def test_arrays_as_numpy_users_save_them(tmp_path):
    half = np.array([1.5], ml_dtypes.bfloat16)
    arrays = {"big": np.array([1, 2], ">i4"), "columns": np.eye(2, 3).T, "text": ["é"], "half": half}
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    invoke("convert", tmp_path / "a.npz", "-o", tmp_path / "m")
    reader = tf.train.load_checkpoint(str(tmp_path / "m"))
    for name, value in {**arrays, "text": np.array(["é".encode()], object)}.items():
        assert reader.get_tensor(name).tolist() == value.tolist()
    invoke("convert", tmp_path / "m", "-o", tmp_path / "b.npz")
    invoke("diff", tmp_path / "a.npz", tmp_path / "b.npz")


def test_names_are_excluded_then_renamed(tmp_path):
    save_classifier(tmp_path / "m")
    command = ["convert", tmp_path / "m", "-o", tmp_path / "w.npz"]
    assert "would both be named" in refusal(*command, "--rename", "/[wb]=/x")
    assert "matches no name" in refusal(*command, "--exclude", "RMSProp")
    assert "not a regular expression" in refusal(*command, "--exclude", "*Adam*")
    invoke(*command, "--exclude", "Adam", "--exclude", "_power", "--rename", r"^net/(.)=dense/\1_1")
    assert sorted(np.load(tmp_path / "w.npz")) == ["dense/b_1", "dense/w_1"]


def test_inputs_are_never_overwritten_and_other_files_only_by_force(tmp_path):
    save_classifier(tmp_path / "m")
    (tmp_path / "alias").symlink_to(tmp_path)
    (tmp_path / "w.npz").write_text("mine")
    before = contents(tmp_path)
    for target in ["m", "m.index", "m.meta", "alias/m"]:
        assert "never overwritten" in refusal("convert", tmp_path / "m", "-o", tmp_path / target, "--force")
    assert "--force" in refusal("convert", tmp_path / "m", "-o", tmp_path / "w.npz")
    assert contents(tmp_path) == before
    invoke("convert", tmp_path / "m", "-o", tmp_path / "w.npz", "--force")
    assert "net/w" in np.load(tmp_path / "w.npz")


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", w=np.array([Toucher(tmp_path / "ran")]))
    assert "array 'w'" in refusal("convert", tmp_path / "a.npz", "-o", tmp_path / "m")
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


@pytest.mark.parametrize("name", ["w.npz", "w.safetensors"])
def test_damaged_archives_get_a_message(tmp_path, name):
    path = tmp_path / name
    invoke("convert", checkpoint_samples.FOLDER / "v2", "-o", path, "--exclude", "strings")
    whole = path.read_bytes()
    for size in range(0, len(whole), len(whole) // 10):
        path.write_bytes(whole[:size])
        assert name in refusal("inspect", path)


def test_a_frozen_saved_model_reads_its_own_assets(tmp_path):
    (tmp_path / "words.txt").write_text("exported")
    path = tf.constant(str(tmp_path / "words.txt"))
    tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, path)
    with tf.Session() as sess:
        tf.saved_model.simple_save(
            sess, str(tmp_path / "export"), {"path": path}, {"y": tf.read_file(path, "y")}
        )
    (tmp_path / "words.txt").unlink()
    invoke("freeze", tmp_path / "export", "--outputs", "y", "-o", tmp_path / "m.pb")
    assert run_frozen(tmp_path / "m.pb", "y:0", {}) == b"exported"
