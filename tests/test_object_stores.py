"""s3:// and gs://, through the real drivers and emulators on loopback."""

import gc
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import fsspec
import numpy as np
import pytest

import stillflow as tf
from stillflow.base import files, object_stores

GS_OPTIONS = {"token": "anon", "project": "test"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    for _ in range(1200):
        try:
            if condition():
                return
        except OSError:
            pass
        time.sleep(0.05)
    pytest.fail("it never happened")


@pytest.fixture(scope="module")
def emulators():
    s3, gs = free_port(), free_port()
    commands = [
        f"moto.server -H 127.0.0.1 -p {s3}",
        f"gcp_storage_emulator start --host 127.0.0.1 --port {gs} --in-memory --default-bucket bkt",
    ]
    # No credentials are looked for, and no other host is asked.
    settings = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3}",
        "FSSPEC_GS": json.dumps(GS_OPTIONS),
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "NO_GCE_CHECK": "true",
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{gs}",
    }
    quiet = {"env": {}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    servers = [subprocess.Popen([sys.executable, "-m", *command.split()], **quiet) for command in commands]
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in list(os.environ):
                if name.upper().startswith(("AWS_", "S3_", "FSSPEC_")) or "PROXY" in name.upper():
                    patch.delenv(name)
            for name, value in settings.items():
                patch.setenv(name, value)
            for scheme in object_stores.SCHEMES:
                patch.setitem(fsspec.config.conf, scheme, GS_OPTIONS if scheme.startswith("g") else {})
            ask = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            wait_for(lambda: ask(urllib.request.Request(f"http://127.0.0.1:{s3}/bkt", method="PUT")))
            wait_for(lambda: ask(f"http://127.0.0.1:{gs}/"))
            yield
            tf.summary.FileWriterCache.clear()
    finally:
        for server in servers:
            server.kill()
            server.wait()


@pytest.fixture(params=["s3", "gs"])
def root(request, emulators):
    return f"{request.param}://bkt/{request.node.originalname}"


@pytest.fixture
def other(root):
    """Another client of the same store."""
    return fsspec.filesystem(root[:2], skip_instance_cache=True, use_listings_cache=False)


def stored(other, folder):
    return b"".join(other.cat_file(key) for key in other.find(folder) if not key.endswith("/"))


def write(path, content, mode="w"):
    with tf.gfile.GFile(path, mode) as file:
        file.write(content)


def summary(tag):
    return tf.Summary(value=[tf.Summary.Value(tag=tag, simple_value=1)])


def test_appends_and_flushes(root, other):
    path = f"{root}/log [1]?#.txt"
    write(path, "one\n", "a")
    with tf.gfile.GFile(path, "a") as file:
        file.write("two\n")
        assert other.cat_file(path) == b"one\n"
        file.flush()
        assert other.cat_file(path) == b"one\ntwo\n"
        file.write("three\n")
        assert file.tell() == 14
    assert list(tf.gfile.GFile(path)) == ["one\n", "two\n", "three\n"]
    assert tf.gfile.Stat(path).length == 14
    assert tf.gfile.Stat(path).mtime_nsec > 0


def test_a_file_of_several_blocks(root):
    content = np.random.RandomState(0).bytes(9 << 20)
    write(f"{root}/large", content)
    write(f"{root}/large", b"end", "a")
    with tf.gfile.GFile(f"{root}/large", "rb") as file:
        assert file.read() == content + b"end"
        file.seek(-5, 2)
        assert file.read(4) == content[-2:] + b"en"


def test_a_failed_write_keeps_the_old_object(root):
    write(f"{root}/weights", "old")
    with pytest.raises(KeyError), files.atomic_write(f"{root}/weights") as file:
        file.write(b"half")
        file.flush()
        raise KeyError
    assert tf.gfile.GFile(f"{root}/weights").read() == "old"


def test_a_file_that_is_dropped_is_stored_at_once(root, other):
    gc.disable()
    try:
        tf.gfile.GFile(f"{root}/note", "w").write("some")
        assert stored(other, root) == b"some"
    finally:
        gc.enable()
        gc.collect()


def test_a_file_in_a_cycle_is_stored_when_it_is_collected(root, other):
    file = tf.gfile.GFile(f"{root}/note", "w")
    file.write("some")
    file.itself = file
    del file
    gc.collect()
    assert stored(other, root) == b"some"


def test_folders(root):
    tf.gfile.MakeDirs(f"{root}/a/empty/")
    tf.gfile.MakeDirs(f"{root}/a")
    for name in ("a/1.rec", "a/b [1]/2.rec", "ab"):
        write(f"{root}/{name}", name)
    assert tf.gfile.Glob([f"{root}/a/*", f"{root}/*/*/?.rec", f"{root}/none/*"]) == [
        f"{root}/a/{name}" for name in ("1.rec", "b [1]", "empty", "b [1]/2.rec")
    ]
    tf.gfile.Rename(f"{root}/a", f"{root}/z")
    assert list(tf.gfile.Walk(root)) == [
        (root, ["z"], ["ab"]),
        (f"{root}/z", ["b [1]", "empty"], ["1.rec"]),
        (f"{root}/z/b [1]", [], ["2.rec"]),
        (f"{root}/z/empty", [], []),
    ]
    tf.gfile.DeleteRecursively(f"{root}/z/")
    tf.gfile.Remove(f"{root}/ab")
    assert tf.gfile.ListDirectory(root) == []


def test_mistakes_lose_nothing(root, other):
    file, folder = f"{root}/file", f"{root}/folder"
    write(file, "1")
    write(f"{folder}/inner", "2")
    write(f"{root}/full/inner", "3")
    tf.gfile.Rename(file, file, overwrite=True)
    tf.gfile.Rename(folder, f"{folder}/", overwrite=True)
    for error, function, *arguments in [
        (tf.errors.InvalidArgumentError, tf.gfile.Rename, folder, f"{folder}/below"),
        (tf.errors.FailedPreconditionError, tf.gfile.Rename, folder, f"{root}/full", True),
        (tf.errors.FailedPreconditionError, tf.gfile.Rename, file, folder, True),
        (tf.errors.FailedPreconditionError, tf.gfile.Remove, folder),
        (tf.errors.FailedPreconditionError, tf.gfile.DeleteRecursively, file),
        (tf.errors.FailedPreconditionError, tf.gfile.GFile(folder).read),
        (tf.errors.FailedPreconditionError, write, folder, "4"),
        (tf.errors.AlreadyExistsError, tf.gfile.Copy, f"{folder}/inner", file),
        (tf.errors.NotFoundError, tf.gfile.Remove, f"{root}/none"),
        (tf.errors.NotFoundError, tf.gfile.DeleteRecursively, f"{root}/none"),
        (tf.errors.NotFoundError, tf.gfile.GFile(f"{root}/none").read),
        (tf.errors.NotFoundError, tf.gfile.MakeDirs, f"{root[:5]}mistyped-bucket/logs"),
    ]:
        with pytest.raises(error):
            function(*arguments)
    assert stored(other, root) == b"123"


def test_a_failed_request_is_not_a_missing_checkpoint(root, other, monkeypatch):
    def fail(path):
        raise RuntimeError("no connection")

    monkeypatch.setattr(object_stores.ObjectStore(root[:2])._driver, "info", fail)
    with pytest.raises(tf.errors.UnknownError, match="no connection"):
        tf.train.latest_checkpoint(root)


def test_another_writer_is_seen(root, other):
    other.pipe_file(f"{root}/1", b"12")
    assert tf.gfile.ListDirectory(root) == ["1"]
    other.pipe({f"{root}/1": b"123456", f"{root}/2": b"2"})
    assert [tf.gfile.GFile(path).read() for path in tf.gfile.Glob(f"{root}/*")] == ["123456", "2"]


def test_tensorflows_variable_names_a_private_server(emulators, monkeypatch):
    monkeypatch.setenv("S3_ENDPOINT", os.environ["AWS_ENDPOINT_URL"][len("http://") :])
    monkeypatch.setenv("S3_USE_HTTPS", "0")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert tf.gfile.IsDirectory("s3://bkt")


def test_events_are_stored_by_a_flush_and_in_time(root, other):
    with tf.summary.FileWriter(f"{root}/slow", flush_secs=1000) as writer:
        writer.flush()
        writer.add_summary(summary("flushed"))
        assert b"flushed" not in stored(other, root)
        writer.flush()
        assert b"flushed" in stored(other, root)
    with tf.summary.FileWriter(f"{root}/quick", flush_secs=0.01) as writer:
        for tag in ("first", "second"):
            writer.add_summary(summary(tag))
            wait_for(lambda tag=tag: tag.encode() in stored(other, root))


def test_summary_ops_are_stored_by_their_flush(root, other):
    summaries = tf.contrib.summary
    with summaries.create_file_writer(root).as_default(), summaries.always_record_summaries():
        for tag in ("first", "second"):
            summaries.scalar(tag, 1.0, step=0)
        flush = summaries.flush()
    with tf.Session() as sess:
        for op in [*tf.summary.all_v2_summary_ops(), flush]:
            sess.run(op)
    assert b"second" in stored(other, root)


AT_EXIT = """
import atexit, sys
import stillflow as tf
kept = []
for root in sys.argv[1:]:
    kept += [tf.gfile.GFile(root + "/1", "w"), tf.io.TFRecordWriter(root + "/2", "GZIP")]
    kept += [tf.summary.FileWriter(root)]
    kept[-3].write("text")
    kept[-2].write(b"record")
    kept[-1].flush()
    kept[-1].add_summary(tf.Summary(value=[tf.Summary.Value(tag="event")]))
    atexit.register(tf.gfile.Copy, tf.__file__, root + "/3")
"""


def test_what_is_open_at_exit_is_stored(emulators):
    roots = ["s3://bkt/at_exit", "gs://bkt/at_exit"]
    # A name has to be looked up, as a real server's has.
    named = {
        name: os.environ[name].replace("127.0.0.1", "localhost")
        for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST")
    }
    subprocess.run([sys.executable, "-c", AT_EXIT, *roots], env={**os.environ, **named}, check=True)
    for root in roots:
        text, records, copy, events = tf.gfile.Glob(f"{root}/*")
        assert tf.gfile.GFile(text).read() == "text"
        assert list(tf.io.tf_record_iterator(records, "GZIP")) == [b"record"]
        assert tf.gfile.Stat(copy).length == os.path.getsize(tf.__file__)
        assert list(tf.train.summary_iterator(events))[-1].summary.value[0].tag == "event"


def test_a_saver(root):
    weight = tf.Variable(0)
    saver = tf.train.Saver(max_to_keep=1, save_relative_paths=True)
    with tf.Session() as sess:
        for value, step in [(1, 1), (2, 2), (3, 2)]:
            weight.load(value)
            saver.save(sess, f"{root}/m", step)
        weight.load(0)
        saver.restore(sess, tf.train.latest_checkpoint(root))
        assert weight.eval() == 3
    kept = ["checkpoint", "m-2.data-00000-of-00001", "m-2.index", "m-2.meta"]
    assert tf.gfile.ListDirectory(root) == kept


def test_a_state_file_names_a_checkpoint_in_another_folder(root):
    tf.train.update_checkpoint_state(f"{root}/here", f"{root}/there/m")
    assert tf.train.get_checkpoint_state(f"{root}/here").model_checkpoint_path == f"{root}/there/m"


def test_an_estimator_trains_evaluates_and_exports(root, other):
    def batch():
        return {"x": tf.ones([1])}, tf.ones([1])

    model = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")], f"{root}/model")
    model.train(batch, steps=1).evaluate(batch, steps=1)
    assert b"average_loss" in stored(other, model.eval_dir())
    inputs = tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.placeholder("float", [None])})
    export = model.export_saved_model(f"{root}/exports", inputs)
    assert tf.gfile.Glob(f"{root}/exports/*") == [export.decode()]
    predict = tf.contrib.predictor.from_saved_model(export, "predict")
    assert predict({"x": [1]})["predictions"] == next(model.predict(batch))["predictions"]


def test_records_and_a_datasets_cache(root):
    with tf.io.TFRecordWriter(f"{root}/data.rec") as writer:
        writer.write(b"record")
    dataset = tf.data.TFRecordDataset(tf.data.Dataset.list_files(f"{root}/*.rec")).cache(f"{root}/cache")
    with tf.Session() as sess:
        batch = dataset.repeat(2).batch(3).make_one_shot_iterator().get_next()
        assert sess.run(batch).tolist() == [b"record"] * 2
    assert tf.gfile.ListDirectory(root) == ["cache.elements", "data.rec"]


@pytest.mark.parametrize("name", ["weights.h5", "weights"])
def test_keras_weights(root, name):
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[1], use_bias=False)])
    model.set_weights([np.full((1, 1), 3)])
    model.save_weights(f"{root}/{name}")
    model.set_weights([np.zeros((1, 1))])
    model.load_weights(f"{root}/{name}")
    assert model.get_weights()[0] == 3
