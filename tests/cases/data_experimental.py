import functools
import sqlite3

import numpy as np

from tests.cases._pipelines import described, in_scratch_folder, iterated, outcome, until_end
from tests.harness import Cases, raised

cases = Cases()
TABLE = b'id,name,score,big,blank\r\n1,"a, ""b""\nc",1.5,3000000000,\r\n2,,NA,1,\r\n3,d,7,2,\r\n'


def rows(tf, D):
    return D.from_tensor_slices([1, 5, 2, 6, 3, 1, 4]).map(lambda x: tf.fill([x], x))


def bucketed(tf, D, E, **options):
    return rows(tf, D).apply(E.bucket_by_sequence_length(tf.size, [3, 7], [2, 3, 1], **options))


def summing(E):
    return E.Reducer(
        lambda key: (key, 0.0), lambda state, x: (state[0] + x, state[1] + 1), lambda a, b: (b, a)
    )


def examples(tf):
    def example(number):
        feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[number] * number))
        one = tf.train.Feature(float_list=tf.train.FloatList(value=[number]))
        return tf.train.Example(
            features=tf.train.Features(feature={"v": feature, "f": one})
        ).SerializeToString()

    return [example(number) for number in range(5)]


def features(tf):
    return {"v": tf.VarLenFeature(tf.int64), "f": tf.FixedLenFeature([], tf.float32)}


# A filter that keeps everything hides a cardinality that 1.15 gets wrong.
DATASETS = {
    "map_and_batch": lambda tf, D, E: D.range(5).apply(E.map_and_batch(lambda x: (x, x * x), 2, 2, True)),
    "shuffle_and_repeat": lambda tf, D, E: D.range(6).apply(E.shuffle_and_repeat(4, 2, seed=5)),
    "parallel_interleave": lambda tf, D, E: (
        D.range(7).apply(E.parallel_interleave(lambda x: D.from_tensors(x).repeat(x % 4), 3, 2)).batch(30)
    ),
    "scan": lambda tf, D, E: D.range(4).apply(
        E.scan(np.zeros(0, np.int64), lambda state, x: (tf.concat([state, [x]], 0), state))
    ),
    "counter": lambda tf, D, E: E.Counter(5, -2, tf.int32).apply(E.take_while(lambda x: x > -2)),
    "random": lambda tf, D, E: E.RandomDataset(5).take(6),
    "unique": lambda tf, D, E: D.from_tensor_slices(list("abacb")).apply(E.unique()),
    "ignore_errors": lambda tf, D, E: (
        D.from_tensor_slices(["1", "x", "3"])
        .map(tf.string_to_number)
        .apply(E.ignore_errors())
        .filter(lambda x: True)
    ),
    "dense_to_sparse": lambda tf, D, E: rows(tf, D).take(3).apply(E.dense_to_sparse_batch(2, [None])),
    "dense_to_sparse_too_long": lambda tf, D, E: rows(tf, D).take(3).apply(E.dense_to_sparse_batch(2, [4])),
    "group_by_window": lambda tf, D, E: D.range(11).apply(
        E.group_by_window(
            lambda x: -x % 3, lambda key, window: window.batch(9), window_size_func=lambda x: x + 2
        )
    ),
    "group_by_reducer": lambda tf, D, E: D.range(7).apply(E.group_by_reducer(lambda x: -x % 3, summing(E))),
    "buckets": bucketed,
    "buckets_to_boundary": functools.partial(bucketed, pad_to_bucket_boundary=True, padding_values=-1),
    "choose": lambda tf, D, E: E.choose_from_datasets([D.range(1), D.range(5, 8)], D.range(2).repeat()),
    "sample": lambda tf, D, E: E.sample_from_datasets([D.range(6), D.range(10, 16)], [0.3, 0.7], 4).batch(12),
    "sliding": lambda tf, D, E: (
        D.range(8).apply(tf.contrib.data.sliding_window_batch(3, None, 2, 2)).filter(lambda x: True)
    ),
    "drop_remainder": lambda tf, D, E: D.range(5).apply(tf.contrib.data.batch_and_drop_remainder(2)),
    "parse": lambda tf, D, E: (
        D.from_tensor_slices(examples(tf)).batch(3).apply(E.parse_example_dataset(features(tf)))
    ),
}


def experimental(build, tf):
    return iterated(lambda tf, D: build(tf, D, tf.data.experimental), False, tf)


for name, build in DATASETS.items():
    cases.probe(functools.partial(experimental, build), name)


def drained(tf, dataset):
    element = dataset.make_one_shot_iterator().get_next()
    with tf.Session() as sess:
        return until_end(tf, sess, element), described(tf, element)


@cases.probe
def csv_files(tf):
    E = tf.data.experimental
    with in_scratch_folder():
        with open("table.csv", "wb") as file:
            file.write(TABLE)
        made = functools.partial(E.make_csv_dataset, "*.csv", 2, na_value="NA", num_epochs=1, shuffle=False)
        datasets = [
            E.CsvDataset(
                "table.csv", [tf.int32, ["?"], [0.0]], header=True, na_value="NA", select_cols=[0, 1, 2]
            ),
            E.CsvDataset("table.csv", [tf.string, tf.float32], select_cols=[1, 2]),
            made(label_name="id"),
            made(select_columns=["score", 0], column_defaults=[tf.int64, [-1.0]]),
        ]
        return (
            [drained(tf, x) for x in datasets],
            raised(made, label_name="z"),
            raised(made, select_columns=["z"]),
        )


@cases.probe
def records_written_and_read(tf):
    E = tf.data.experimental
    with in_scratch_folder():
        with tf.Session() as sess:
            sess.run(
                E.TFRecordWriter("a.rec", "GZIP").write(tf.data.Dataset.from_tensor_slices(examples(tf)))
            )
        dataset = E.make_batched_features_dataset(
            "*.rec", 3, features(tf), label_key="f", reader_args=["GZIP"], num_epochs=2, shuffle_seed=1
        )
        return drained(tf, dataset)


@cases.probe
def sqlite(tf):
    with in_scratch_folder():
        connection = sqlite3.connect("a.db")
        connection.executescript("create table t (a, b); insert into t values ('x', 1.5), (2, 3);")
        connection.close()
        return drained(
            tf, tf.data.experimental.SqlDataset("sqlite", "a.db", "select * from t", (tf.string, tf.float64))
        )


@cases.probe
def optionals_and_single_elements(tf):
    E, D = tf.data.experimental, tf.data.Dataset
    optional = E.get_next_as_optional(D.range(1).make_one_shot_iterator())
    steps = [
        [optional.has_value(), optional.get_value()],
        optional.has_value(),
        optional.get_value(),
        E.Optional.from_value({"a": 1}).get_value(),
        *(E.get_single_element(D.range(count)) for count in range(3)),
    ]
    with tf.Session() as sess:
        return [outcome(tf, sess, step) for step in steps]
