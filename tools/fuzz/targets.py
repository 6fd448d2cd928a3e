"""The readers to fuzz, each with its first inputs. Their files go in the working folder."""

import contextlib
import io
import random
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import atheris
import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

import stillflow as tf
from stillflow.api.graphs.defun import Defun
from stillflow.base import protos
from stillflow.base.errors import OpError
from stillflow.formats import records, tables
from stillflow.formats.checkpoints.bundle_writer import write_bundle
from stillflow.formats.checkpoints.finding import open_checkpoint
from stillflow.formats.checkpoints.slices import Piece
from stillflow.formats.checkpoints.v1 import write_v1
from stillflow.formats.compression import window_bits
from stillflow.formats.damage import decoding
from tools.fuzz.mutation import mutate

# With every checksum the same, damage reaches the code behind them.
google_crc32c.extend = lambda so_far, data: 0

_PIECES = [
    Piece.of("f", "", np.ones((2, 3), np.float32)),
    Piece.of("h", "", np.ones(2, np.float16)),
    Piece.of("s", "", np.array([b"ab", b""], object)),
    Piece.of("p", "4 2 0,1:-", np.ones((1, 2), np.int64)),
    Piece.of("p", "4 2 1,3:-", np.ones((3, 2), np.int64)),
]


class Target(NamedTuple):
    read: Callable[[bytes], Any]
    seeds: Callable[[], list[bytes]]
    allowed: Any = OpError
    mutate: Callable[[bytes, int, int], bytes] | None = None


def _read_records(data: bytes) -> None:
    Path("records").write_bytes(data)
    records.compression_of("records")
    for compression in ("", "GZIP", "ZLIB"):
        with contextlib.suppress(OpError):
            list(records.read_records("records", compression))


def _record_seeds() -> list[bytes]:
    writer = records.RecordWriter("records")
    for record in (b"", b"one", b"x" * 300):
        writer.write(record)
    writer.close()
    plain = Path("records").read_bytes()
    return [plain, *(zlib.compress(plain, wbits=window_bits(kind)) for kind in ("GZIP", "ZLIB"))]


def _table_of(rows: list[tables.Entry]) -> bytes:
    tables.write_table(file := io.BytesIO(), rows)
    return file.getvalue()


def _read_table(data: bytes) -> None:
    Path("table").write_bytes(data)
    with decoding("table", "the table"), open("table", "rb") as file:
        table = tables.Table(file)
        for key, _ in table:
            table.get(key)


def _checkpoint_target(path: str, write: Any, row_class: Callable[[bytes], Any]) -> Target:
    def seeds() -> list[bytes]:
        write("checkpoint", _PIECES)
        return [Path(path).read_bytes()]

    def read(data: bytes) -> None:
        Path(path).write_bytes(data)
        with open_checkpoint("checkpoint") as reader:
            for name in reader.tensors:
                with contextlib.suppress(OpError):
                    reader.read(name)

    def change(data: bytes, most: int, seed: int) -> bytes:
        rng = random.Random(seed)
        with contextlib.suppress(Exception):  # an input that is no table gets its bytes changed
            rows = dict(tables.Table(io.BytesIO(data)))
            if rng.random() < 0.8:
                key = rng.choice(list(rows))
                mutate(message := row_class(key).FromString(rows[key]), rng)
                return _table_of(sorted({**rows, key: message.SerializeToString()}.items()))[:most]
        return atheris.Mutate(data, most)

    return Target(read, seeds, mutate=change)


def _meta_graphs() -> list[Any]:
    def layers(x: Any) -> Any:
        features = tf.nn.conv2d(x, tf.Variable(tf.ones([2, 2, 1, 2])), [1, 1, 1, 1], "SAME")
        return tf.reshape(tf.nn.max_pool(features, 2, 2, "VALID"), [-1, 8])

    def loop(x: Any) -> Any:
        return tf.while_loop(
            lambda y: y[0, 0, 0, 0] < 9, lambda y: tf.cond(tf.constant(True), lambda: y, lambda: -y), [x]
        )

    def call(x: Any) -> Any:
        return tf.split(Defun(tf.float32)(tf.tanh)(x) * tf.Variable(1.0, use_resource=True), 2, 1)

    def sizes(x: Any) -> Any:
        return tf.fill(tf.tile(tf.range(1, 3), [2]), 1.0), tf.zeros(tf.shape(x)[1:] * 2)

    metas = []
    for build in (layers, loop, call, sizes):
        with tf.Graph().as_default():
            build(tf.placeholder(tf.float32, [None, 4, 4, 1]))
            metas.append(tf.train.Saver(allow_empty=True).export_meta_graph())
    return metas


def _message_mutator(message_class: Any) -> Callable[[bytes, int, int], bytes]:
    def change(data: bytes, most: int, seed: int) -> bytes:
        rng = random.Random(seed)
        with contextlib.suppress(DecodeError):
            if rng.random() < 0.9:
                mutate(message := message_class.FromString(data), rng)
                return message.SerializeToString()[:most]
        return atheris.Mutate(data, most)

    return change


def _import_graph(data: bytes) -> None:
    with tf.Graph().as_default():
        tf.import_graph_def(protos.GraphDef.FromString(data))


def _import_meta_graph(data: bytes) -> None:
    Path("model.meta").write_bytes(data)
    with tf.Graph().as_default():
        tf.train.import_meta_graph("model.meta")


TARGETS = {
    "records": Target(_read_records, _record_seeds, allowed=()),
    "tables": Target(_read_table, lambda: [_table_of([(b"", b"x"), (b"key", b"y" * 40), (b"keys", b"")])]),
    "v1": _checkpoint_target("checkpoint", write_v1, lambda key: protos.SavedTensorSlices),
    "v2": _checkpoint_target(
        "checkpoint.index",
        write_bundle,
        lambda key: protos.BundleEntryProto if key else protos.BundleHeaderProto,
    ),
    # `import_graph_def` takes a message, and refuses it with a ValueError as TensorFlow does.
    "graph": Target(
        _import_graph,
        lambda: [meta.graph_def.SerializeToString() for meta in _meta_graphs()],
        (ValueError, DecodeError, OpError),
        _message_mutator(protos.GraphDef),
    ),
    "meta_graph": Target(
        _import_meta_graph,
        lambda: [meta.SerializeToString() for meta in _meta_graphs()],
        mutate=_message_mutator(protos.MetaGraphDef),
    ),
}
