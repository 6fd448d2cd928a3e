import os
import tempfile

import numpy as np

from tests.harness import Cases, normal, raised

cases = Cases()


def floats(*values):
    return np.array(values, "float32")


def scalar(tf, x):
    return tf.summary.scalar("loss", x)


def histogram(tf, x):
    return tf.summary.histogram("weights:0", x)


def audio(tf, x):
    return tf.summary.audio("sound", x, 8000, max_outputs=2)


def tensor(tf, x):
    return tf.summary.tensor_summary("tensor", x, "about", display_name="shown")


cases.op("scalar", scalar, np.float32(1.5))
cases.op("scalar_integer", scalar, np.int64(3))
cases.op("scalar_beyond_float32", scalar, np.float64(1e300))
cases.op("scalar_of_vector", scalar, floats(1, 2))
cases.op("histogram", histogram, floats(1, 1, -2, 0, 0.25, 1024))
cases.op("histogram_extremes", histogram, np.array([1e-12, -1e-12, 1e30]))
cases.op("histogram_integers", histogram, np.array([[3, 200]], "uint8"))
cases.op("histogram_empty", histogram, floats())
cases.op("histogram_nan", histogram, floats(1, np.nan))
cases.op("histogram_infinity", histogram, floats(-np.inf, 1))
cases.op("audio_mono", audio, floats([0, 0.5, -1, 2, 2.5 / 32768, -2.5 / 32768]))
cases.op("audio_stereo", audio, normal(3, 2, 2))
cases.op("audio_vector", audio, floats(1))
cases.op("audio_empty", audio, floats([]))
cases.op("image_two_channels", lambda tf, x: tf.summary.image("image", x), normal(1, 2, 2, 2))
cases.op("image_no_batch", lambda tf, x: tf.summary.image("image", x), normal(0, 2, 2, 1))
cases.op("tensor", tensor, np.float32(2))
cases.op("tensor_booleans", tensor, np.array([[True, False]]))
cases.op("text", lambda tf, x: tf.summary.text("note", x), np.array([b"a", b""], object))
cases.op("text_of_numbers", lambda tf, x: tf.summary.text("note", x), floats(1))
cases.op("merge", lambda tf, x: tf.summary.merge([scalar(tf, x), scalar(tf, x)], name="a b"), np.float32(1))
cases.op("merge_duplicates", lambda tf, x: tf.summary.merge([scalar(tf, x)] * 2), np.float32(1))
cases.op("merge_garbage", lambda tf, x: tf.summary.merge([x]), np.array(b"zz", object))


@cases.probe
def tags_and_collections(tf):
    nothing = tf.summary.merge_all()
    with tf.name_scope("outer"):
        tf.summary.scalar("/a b", 1.0)
        tf.summary.scalar("a", 1.0, family="family")
        tf.summary.image("one", np.ones((2, 1, 1, 1)), max_outputs=1)
        tf.summary.image("many", np.ones((4, 1, 1, 3)))
    tf.summary.scalar("apart", 1.0, collections=["mine"])
    merged = [tf.summary.merge_all(), tf.summary.merge_all("mine"), tf.summary.merge_all(scope="outer/f")]
    tags = [[value.tag for value in tf.Summary.FromString(x).value] for x in tf.Session().run(merged)]
    return nothing, tags, [(op.name, op.type) for op in tf.get_default_graph().get_operations()]


@cases.probe
def written_events(tf):
    graph = tf.get_default_graph()
    note = tf.Session().run(tf.summary.text("note", tf.constant("a")))
    with tempfile.TemporaryDirectory() as folder:
        with tf.summary.FileWriter(folder, graph, filename_suffix=".mine") as writer:
            writer.add_summary(note, np.float32(2.5))
            writer.add_summary(tf.Summary.FromString(note))
            writer.add_run_metadata(tf.RunMetadata(), "run", 1)
            writer.add_graph(graph.as_graph_def(), 4)
            errors = [
                raised(writer.add_run_metadata, tf.RunMetadata(), "run"),
                raised(writer.add_graph, 3),
                raised(writer.add_graph, graph, graph_def=graph.as_graph_def()),
                raised(writer.add_meta_graph, graph.as_graph_def()),
            ]
        (name,) = os.listdir(folder)
        events = [
            (x.WhichOneof("what"), x.step, x.summary.SerializeToString(), b"_output_shapes" in x.graph_def)
            for x in tf.train.summary_iterator(os.path.join(folder, name))
        ]
    return name.split(".")[:3], name.split(".")[-1], errors, events


@cases.probe
def written_records(tf):
    feature = tf.train.Feature(float_list=tf.train.FloatList(value=[1.5]))
    example = tf.train.Example(features=tf.train.Features(feature={"x": feature}))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "data")
        with tf.python_io.TFRecordWriter(path) as writer:
            writer.write(example.SerializeToString())
            writer.write(b"")
            errors = [raised(writer.write, "text"), raised(writer.write, example)]
        errors += [
            raised(writer.write, b"late"),
            raised(writer.close),
            raised(tf.python_io.TFRecordOptions, "gzip"),
            raised(tf.python_io.TFRecordWriter, os.path.join(folder, "missing", "data")),
            raised(list, tf.python_io.tf_record_iterator(path + "-missing")),
            raised(list, tf.python_io.tf_record_iterator(path, "GZIP")),
        ]
        with open(path, "rb") as file:
            return file.read(), errors
