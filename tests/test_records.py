import gzip
import random
import struct
import tracemalloc
import zlib

import pytest

import stillflow as tf
from stillflow.formats.checksums import masked_crc32c
from tests.programs import launch, output

COMPRESSIONS = ["", "GZIP", "ZLIB"]
RECORDS = [b"first", b"", bytes(range(100)), b"last"]


def written(path, records, options=None):
    with tf.python_io.TFRecordWriter(path, options) as writer:
        for record in records:
            writer.write(record)
    return path


def read(path, options=None):
    return list(tf.io.tf_record_iterator(path, options))


@pytest.mark.parametrize(("compression", "inflate"), [("GZIP", gzip.decompress), ("ZLIB", zlib.decompress)])
def test_compression_wraps_the_plain_file(tmp_path, compression, inflate):
    records = [*RECORDS, random.Random(0).randbytes(3 << 19), bytes(1 << 20)]
    options = tf.io.TFRecordOptions(getattr(tf.io.TFRecordCompressionType, compression), compression_level=1)
    packed, plain = written(tmp_path / "packed", records, options), written(tmp_path / "plain", records)
    assert inflate(packed.read_bytes()) == plain.read_bytes()
    assert read(packed, compression) == read(plain) == records


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_joined_and_empty_files_read(tmp_path, compression):
    path = written(tmp_path / "data", RECORDS, compression)
    path.write_bytes(path.read_bytes() * 2)
    assert read(path, compression) == RECORDS * 2
    assert read(written(path, [], compression), compression) == []


def test_a_writer_that_is_never_closed_loses_nothing(tmp_path):
    source = """
        import tensorflow as tf
        writer = tf.python_io.TFRecordWriter("data", "GZIP")
        writer.write(b"kept")
    """
    output(launch(tmp_path, source))
    assert read(tmp_path / "data", "GZIP") == [b"kept"]


def test_records_can_be_kept_at_a_url():
    assert read(written("memory://records/data", RECORDS, "GZIP"), "GZIP") == RECORDS
    tf.gfile.DeleteRecursively("memory://records")


def read_until_damage(records):
    found = []
    try:
        found.extend(records)
    except tf.errors.DataLossError as error:
        return found, error.message
    return found, None


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_cut_file_raises_unless_it_ends_between_plain_records(tmp_path, compression):
    path = written(tmp_path / "data", RECORDS, compression)
    whole = path.read_bytes()
    for size in range(1, len(whole)):
        path.write_bytes(whole[:size])
        found, error = read_until_damage(tf.io.tf_record_iterator(path, compression))
        assert found == RECORDS[: len(found)]
        if compression or size != sum(len(record) + 16 for record in found):
            assert f"record {len(found)} " in error and str(path) in error


def flips(whole):
    choose = random.Random(0)
    for index in range(len(whole)):
        yield whole[:index] + bytes([whole[index] ^ 1 << choose.randrange(8)]) + whole[index + 1 :]


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_flipped_bit_never_gives_a_wrong_record(tmp_path, compression):
    path = written(tmp_path / "data", RECORDS, compression)
    for damaged in flips(path.read_bytes()):
        path.write_bytes(damaged)
        found, error = read_until_damage(tf.io.tf_record_iterator(path, compression))
        assert found == RECORDS[: len(found)]
        # Some bits of a compressed stream, such as GZIP's time stamp, mean nothing.
        assert error or (compression and found == RECORDS)


def test_damaged_event_files_raise(tmp_path):
    with tf.summary.FileWriter(tmp_path) as writer:
        writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": 1}]), 3)
    (path,) = tmp_path.iterdir()
    whole, events = path.read_bytes(), list(tf.train.summary_iterator(path))
    for damaged in [*flips(whole), *(whole[:-cut] for cut in range(1, 30))]:
        path.write_bytes(damaged)
        found, error = read_until_damage(tf.train.summary_iterator(path))
        assert error and found == events[: len(found)]
    with pytest.raises(tf.errors.DataLossError, match="not an Event"):
        list(tf.train.summary_iterator(written(path, [b"\xff"])))


def test_a_length_is_not_trusted(tmp_path):
    length = struct.pack("<Q", 1 << 33)
    (tmp_path / "data").write_bytes(length + struct.pack("<I", masked_crc32c(length)) + b"little")
    tracemalloc.start()
    _, error = read_until_damage(tf.io.tf_record_iterator(tmp_path / "data"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "cut short" in error and peak < 1 << 23


@pytest.mark.parametrize(("actual", "claimed"), [("GZIP", ""), ("ZLIB", "GZIP"), ("", "ZLIB")])
def test_the_wrong_compression_is_named(tmp_path, actual, claimed):
    with pytest.raises(tf.errors.DataLossError, match=f"compression_type is {actual!r}"):
        read(written(tmp_path / "data", RECORDS, actual), claimed)


def test_bad_options_leave_an_existing_file_alone(tmp_path):
    path = written(tmp_path / "data", RECORDS)
    with pytest.raises(tf.errors.InvalidArgumentError, match="compression_level=77"):
        tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=77))
    assert read(path) == RECORDS


def test_text_mode_gives_a_binary_file_as_bytes(tmp_path):
    (tmp_path / "image").write_bytes(b"\xff\xd8\0")
    (tmp_path / "text").write_bytes("café".encode("latin-1"))
    assert tf.gfile.FastGFile(tmp_path / "image", "r").read() == b"\xff\xd8\0"
    with pytest.raises(UnicodeDecodeError):
        tf.gfile.GFile(tmp_path / "text").read()
