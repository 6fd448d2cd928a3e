"""Seconds for a graph, a table and a record file at a usual size, and at ten times that size."""

import argparse
import gc
import os
import tempfile
import time

import numpy as np
import tensorflow.compat.v1 as tf


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def graph(session, layers):
    def build():
        h = tf.ones([4, 8])
        for _ in range(layers):
            h = tf.layers.dense(h, 8, tf.tanh)
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(h), name="train")

    yield "build", seconds(build)
    yield "initialize", seconds(lambda: session.run(tf.global_variables_initializer()))
    yield "plan and first step", seconds(lambda: session.run("train"))
    yield "second step", seconds(lambda: session.run("train"))


def table(session, words):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "vocabulary")
        with open(path, "w", encoding="utf-8") as file:
            file.writelines(f"word{index}\n" for index in range(words))
        lookup = tf.lookup.StaticHashTable(
            tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1), -1
        )
        yield "fill", seconds(lambda: session.run(tf.tables_initializer()))
    keys = tf.placeholder(tf.string, [None])
    ids, feed = lookup.lookup(keys), {keys: [f"word{index}" for index in range(words)]}
    yield "look up every word", seconds(lambda: session.run(ids, feed))


def records(session, count):
    example = tf.train.Example()
    example.features.feature["pixels"].bytes_list.value.append(np.random.bytes(1024))
    record = example.SerializeToString()

    def write():
        with tf.io.TFRecordWriter(path) as writer:
            for _ in range(count):
                writer.write(record)

    def parse(serialized):
        features = tf.parse_single_example(serialized, {"pixels": tf.FixedLenFeature([], tf.string)})
        return tf.decode_raw(features["pixels"], tf.uint8)

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "records")
        yield "write", seconds(write)
        batch = tf.data.make_one_shot_iterator(tf.data.TFRecordDataset(path).map(parse).batch(100)).get_next()
        yield "read and parse", seconds(lambda: [session.run(batch) for _ in range(count // 100)])


def measure(subject, size):
    gc.collect()
    with tf.Graph().as_default(), tf.Session() as session:
        return dict(subject(session, size))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    scale = parser.parse_args().scale
    tf.disable_v2_behavior()
    for subject, usual, unit in [
        (graph, 200, "layers"),
        (table, 100000, "words"),
        (records, 20000, "records"),
    ]:
        size = max(round(usual * scale), 1)
        measure(subject, max(size // 10, 1))  # leaves imports out of the figures
        small, large = measure(subject, size), measure(subject, 10 * size)
        for stage, taken in small.items():
            print(f"{size:>7} {unit:8}{stage:22}{taken:8.3f}{large[stage]:8.3f}{large[stage] / taken:6.1f}x")


if __name__ == "__main__":
    main()
