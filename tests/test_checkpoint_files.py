"""The formats: files written by TensorFlow 1.15.5, damaged files, and edited state files."""

import io
import random
import shutil
import struct

import cramjam
import numpy as np
import pytest

import stillflow as tf
from stillflow.api.saving.inspect_checkpoint import print_tensors_in_checkpoint_file
from stillflow.formats.checkpoints.bundle_layout import decode_index
from stillflow.formats.checkpoints.bundle_writer import write_bundle
from stillflow.formats.checkpoints.slices import Piece
from stillflow.formats.checksums import masked_crc32c
from stillflow.formats.tables import Table, write_table
from stillflow.formats.varints import encode_varints
from tests import checkpoint_samples as samples


def contents(prefix):
    reader = tf.train.NewCheckpointReader(prefix)
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_holds_samples(prefix):
    found = contents(prefix)
    assert found.keys() == samples.VALUES.keys()
    for name, value in samples.VALUES.items():
        np.testing.assert_array_equal(found[name], value, strict=True)


@pytest.mark.parametrize("prefix", samples.PREFIXES.values())
def test_reads_what_tensorflow_wrote(prefix):
    assert_holds_samples(samples.FOLDER / prefix)


@pytest.mark.parametrize("folder", ["plain", "a b [1] 模型", "memory://a [1] 模型"])
def test_reads_what_it_wrote(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.gfile.MakeDirs(folder)
    for _ in range(2):
        with tf.Graph().as_default():
            samples.write(tf, folder)
    assert tf.gfile.ListDirectory(folder) == sorted(path.name for path in samples.FOLDER.glob("v*"))
    for prefix in samples.PREFIXES.values():
        assert_holds_samples(f"{folder}/{prefix}")
    tf.gfile.DeleteRecursively(folder)
    assert not tf.gfile.Exists(folder)


def test_writes_the_bytes_that_tensorflow_writes(tmp_path):
    samples.write(tf, tmp_path)
    for theirs in samples.FOLDER.glob("v2*"):
        read = decode_index if theirs.suffix == ".index" else bytes
        assert read((tmp_path / theirs.name).read_bytes()) == read(theirs.read_bytes())


def test_restores_an_object_based_checkpoint_by_variable_name():
    kernel = tf.Variable(np.zeros((2, 3), "float32"), name="dense/kernel")
    with tf.Session() as sess:
        tf.train.Saver().restore(sess, samples.FOLDER / "objects")
        np.testing.assert_array_equal(sess.run(kernel), samples.VALUES["float32"])


def test_prints_a_checkpoint(capsys):
    print_tensors_in_checkpoint_file(samples.FOLDER / "v2", "scalar", False, count_exclude_pattern="[^r]$")
    assert capsys.readouterr().out == "tensor_name:  scalar\n2.5\n# Total number of params: 1\n"
    print_tensors_in_checkpoint_file(samples.FOLDER / "v2", "", False)
    assert "table (DT_FLOAT) [70,2], 3 slices\n" in capsys.readouterr().out


def test_a_table_of_many_blocks():
    rows = [(b"%06d" % index, bytes([index % 256]) * 1000) for index in range(1000)]
    file = io.BytesIO()
    write_table(file, rows)
    table = Table(file)
    assert list(table) == rows
    assert [table.get(key) for key, _ in rows[::131]] == [value for _, value in rows[::131]]


def snappy_table(compress):
    """One entry, in a table whose blocks are all compressed."""
    file = io.BytesIO()

    def add(key, value):
        entry = encode_varints(0, len(key), len(value)) + key + value
        block = compress(entry + struct.pack("<II", 0, 1)) + b"\1"
        place = encode_varints(file.tell(), len(block) - 1)
        file.write(block + struct.pack("<I", masked_crc32c(block)))
        return place

    data = add(b"key", b"value" * 50)
    file.write((data + add(b"key", data)).ljust(40, b"\0") + (samples.FOLDER / "v1").read_bytes()[-8:])
    return file


def test_snappy_blocks():
    table = Table(snappy_table(lambda block: bytes(cramjam.snappy.compress_raw(block))))
    assert table.get(b"key") == b"value" * 50
    with pytest.raises(ValueError, match="claims more"):
        Table(snappy_table(lambda block: encode_varints(2**32 - 1) + block))


@pytest.mark.parametrize("name", ["v2.index", "v2.data-00000-of-00001", "v1", "v1_sharded-00001-of-00002"])
def test_damage_is_reported_or_harmless(name, tmp_path):
    folder = shutil.copytree(samples.FOLDER, tmp_path / "copy")
    prefix = folder / samples.PREFIXES[name.split(".")[0].split("-")[0]]
    whole, generator = (folder / name).read_bytes(), random.Random(0)
    for _ in range(60):
        position = generator.randrange(len(whole))
        flipped = bytearray(whole)
        flipped[position] ^= 1 << generator.randrange(8)
        # The footer's padding is the only part that no checksum covers.
        is_padding = "data" not in name and -48 + 6 <= position - len(whole) < -8
        for damaged in [whole[:position]] if is_padding else [whole[:position], flipped]:
            (folder / name).write_bytes(damaged)
            with pytest.raises(tf.errors.DataLossError, match=name):
                contents(prefix)


@pytest.mark.parametrize("name", ["v2.index", "v1"])
def test_nonsense_under_valid_checksums_raises_an_op_error(name, tmp_path):
    folder = shutil.copytree(samples.FOLDER, tmp_path / "copy")
    rows, generator = list(Table(io.BytesIO((folder / name).read_bytes()))), random.Random(0)
    failures = 0
    for _ in range(200):
        index = generator.randrange(len(rows))
        value = bytearray(rows[index][1])
        value[generator.randrange(len(value))] = generator.randrange(256)
        with open(folder / name, "wb") as file:
            write_table(file, [*rows[:index], (rows[index][0], bytes(value)), *rows[index + 1 :]])
        try:
            contents(folder / name[:2])
        except tf.errors.OpError:
            failures += 1
    assert failures > 50


@pytest.mark.parametrize("value", [np.zeros(1, "float32"), np.array([b"a"], object)])
@pytest.mark.parametrize("size", [4, 2**52])
def test_a_huge_claimed_size_allocates_nothing(value, size, tmp_path):
    write_bundle(str(tmp_path / "m"), [Piece.of("w", "", value)])
    header, entries = decode_index((tmp_path / "m.index").read_bytes())
    entries[b"w"].shape.dim[0].size, entries[b"w"].size = 2**50, size
    with open(tmp_path / "m.index", "wb") as file:
        write_table(file, [(b"", header.SerializeToString()), (b"w", entries[b"w"].SerializeToString())])
    with pytest.raises(tf.errors.DataLossError, match=r"'w'.*m\.data"):
        contents(tmp_path / "m")


def test_a_git_lfs_pointer_is_recognized(tmp_path):
    (tmp_path / "m.index").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    with pytest.raises(tf.errors.DataLossError, match="git lfs pull"):
        contents(tmp_path / "m")


@pytest.fixture
def beside(tmp_path):
    write_bundle(str(tmp_path / "new"), [Piece.of("w", "", np.zeros(1))])
    return tmp_path


@pytest.mark.parametrize(
    "path",
    [
        "/gone/new",
        "gone/new",
        "nosuch://bucket/new",
        r"D:\\User\\new",
        r"D:\User\2017\new",
        r"..\gone\new",
        "/模型/new",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_moved_checkpoint_is_found_beside_its_state_file(beside, path, encoding, caplog):
    text = f'model_checkpoint_path: "{path}"\r\nall_model_checkpoint_paths: "{path}"\r\n'
    (beside / "checkpoint").write_bytes(text.encode(encoding))
    assert tf.train.latest_checkpoint(beside) == str(beside / "new")
    assert tf.train.get_checkpoint_state(beside).all_model_checkpoint_paths == [str(beside / "new")]
    assert caplog.text.count("does not exist") == 1


def test_a_folder_that_still_exists_is_believed(beside):
    (beside / "old").mkdir()
    tf.train.update_checkpoint_state(beside, beside / "old" / "new")
    assert tf.train.latest_checkpoint(beside) is None


def test_state_files_keep_unusual_names(tmp_path):
    path = str(tmp_path / "模型é 'a' \"b\" c\\d")
    tf.train.update_checkpoint_state(tmp_path, path)
    assert tf.train.get_checkpoint_state(tmp_path).model_checkpoint_path == path


def test_a_damaged_state_file_names_no_other_checkpoint(beside):
    whole, generator = b'model_checkpoint_path: "new"\nall_model_checkpoint_paths: "new"\n', random.Random(0)
    for position in range(1, len(whole)):
        flipped = bytearray(whole)
        flipped[position] ^= 1 << generator.randrange(8)
        for damaged in (whole[:position], flipped):
            (beside / "checkpoint").write_bytes(damaged)
            assert tf.train.latest_checkpoint(beside) in (None, str(beside / "new"))
