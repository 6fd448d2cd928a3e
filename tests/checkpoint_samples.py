"""The variables in tests/data/checkpoints.

TensorFlow 1.15.5 writes them: `python -m tests.checkpoint_samples`.
"""

import os
import pathlib
import shutil

import numpy as np

FOLDER = pathlib.Path(__file__).parent / "data" / "checkpoints"
PREFIXES = {"v2": "v2", "v2_sharded": "v2_sharded", "v1": "v1", "v1_sharded": "v1_sharded-?????-of-00002"}
_NUMBERS = ["float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "complex64"]
VALUES = {
    **{name: (np.arange(6).reshape(2, 3) * 7 - 9).astype(name) for name in _NUMBERS},
    "bool": np.array([True, False, True]),
    "scalar": np.array(2.5, "float32"),
    "empty": np.zeros((0, 3), "float32"),
    "strings": np.array([[b"", b"a\0"], [b"\xff" * 200, b"last"]], object),
    # Starts over 63 take a second byte in a slice's key.
    "table": np.arange(140, dtype="float32").reshape(70, 2),
}
_TABLE_ROWS = [(0, 3), (3, 62), (65, 5)]


def make_variables(tf, fill=lambda value: value):
    for name, value in VALUES.items():
        if name != "table":
            tf.Variable(fill(value), name=name, dtype=tf.as_dtype(value.dtype))
    for index, (start, rows) in enumerate(_TABLE_ROWS):
        with tf.device("/cpu:0" if index else None):
            part = tf.Variable(fill(VALUES["table"][start : start + rows]), name=f"table/part_{index}")
        part._set_save_slice_info(tf.Variable.SaveSliceInfo("table", [70, 2], [start, 0], [rows, 2]))


def write(tf, folder):
    make_variables(tf)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for name in PREFIXES:
            saver = tf.train.Saver(sharded="sharded" in name, write_version=int(name[1]))
            saver.save(sess, os.path.join(folder, name), write_meta_graph=False, write_state=False)


def write_object_based(tf, folder):
    variable = tf.Variable(VALUES["float32"], name="dense/kernel", use_resource=True)
    with tf.Session() as sess:
        sess.run(variable.initializer)
        tf.train.Checkpoint(weights=variable).write(os.path.join(folder, "objects"))


if __name__ == "__main__":
    import tensorflow

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    for writer in (write, write_object_based):
        with tensorflow.Graph().as_default():
            writer(tensorflow, FOLDER)
