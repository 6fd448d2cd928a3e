import collections
import functools

import numpy as np

from tests.cases._pipelines import described, iterated, outcome, until_end
from tests.harness import Cases, raised

cases = Cases()
Pair = collections.namedtuple("Pair", "left right")


def inverse(tf):
    return lambda x: tf.check_numerics(1.0 / tf.cast(x - 2, tf.float32), "")


def sparse(tf):
    return tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1.0, 2.0, 3.0], [3, 4])


def unoptimized(tf):
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    return options


def counted(count):
    for index in range(count):
        yield {"n": index, "row": [1.5] * index}, "text"


def looped(tf, x):
    return tf.while_loop(lambda y: y < 10, lambda y: y * 2 + 1, [x])


DATASETS = {
    "tensors": lambda tf, D: D.from_tensors(({"b": 1, "a": "x"}, [1.0, 2.0])),
    "slices": lambda tf, D: D.from_tensor_slices(Pair(np.arange(6).reshape(3, 2), ["a", "b", "c\0"])).batch(
        2
    ),
    "range": lambda tf, D: D.range(9, 0, -4).concatenate(D.range(1, 3)),
    "zero_step": lambda tf, D: D.range(0, 3, 0),
    "zip": lambda tf, D: D.zip({"a": D.range(3), "b": (D.range(5, 9), D.from_tensors("x").repeat())}),
    "enumerate": lambda tf, D: D.from_tensor_slices(["a", "b"]).enumerate(3),
    "take_skip_shard": lambda tf, D: D.range(20).skip(3).take(-1).shard(3, 1).take(4),
    "skip_all": lambda tf, D: D.range(3).skip(-1),
    "bad_shard": lambda tf, D: D.range(3).shard(2, 2),
    "repeat": lambda tf, D: (
        D.range(2).repeat(2).concatenate(D.range(0).repeat()).concatenate(D.range(2).repeat(0))
    ),
    "shuffle": lambda tf, D: D.range(10).shuffle(4),
    "shuffle_repeat": lambda tf, D: D.range(7).shuffle(4, seed=5).repeat(3),
    "shuffle_repeat_unfused": lambda tf, D: D.range(7).shuffle(9, 5).repeat(2).with_options(unoptimized(tf)),
    "shuffle_batch_repeat": lambda tf, D: D.range(7).shuffle(9).batch(7).repeat(3),
    "shuffle_once": lambda tf, D: D.range(5).shuffle(3, 0, reshuffle_each_iteration=False).repeat(2),
    "shuffle_inside": lambda tf, D: D.range(3).flat_map(lambda _: D.range(5).shuffle(5, seed=1)).batch(5),
    "batch": lambda tf, D: D.range(7).batch(2, drop_remainder=True).batch(2),
    "zero_batch": lambda tf, D: D.range(7).batch(0),
    "mixed_batch": lambda tf, D: D.range(4).map(tf.range).take(9).batch(2),
    "padded": lambda tf, D: D.range(5).map(tf.range).padded_batch(2, [None]),
    "padded_parts": lambda tf, D: (
        D.range(3)
        .map(lambda x: {"s": tf.fill([x, 1], "a"), "x": x})
        .padded_batch(2, {"s": tf.TensorShape([None, 2]), "x": []}, {"s": "-", "x": np.int64(0)}, True)
    ),
    "padded_too_small": lambda tf, D: D.range(4).map(tf.range).padded_batch(2, [2]),
    "unbatch": lambda tf, D: (
        D.range(5).map(lambda x: (x, "a")).batch(2).apply(tf.data.experimental.unbatch())
    ),
    "window": lambda tf, D: D.range(9).window(3, 2, 2).flat_map(lambda window: window.batch(3)),
    "window_pairs": lambda tf, D: (
        D.range(9).enumerate().window(2, 3, 1, True).flat_map(lambda a, b: D.zip((a, b)).batch(2))
    ),
    "map": lambda tf, D: D.range(3).map(lambda x: [x, (x * 2, [x, x])]).map(lambda a, b: {"s": a + b[1]}),
    "map_long": lambda tf, D: D.range(300).map(lambda x: x * x % 7).batch(150),
    "map_parallel": lambda tf, D: D.range(20).map(lambda x: x + 1, num_parallel_calls=3).batch(20),
    "map_loop": lambda tf, D: (
        D.range(looped(tf, tf.constant(5, tf.int64))).take(3).map(lambda x: looped(tf, x))
    ),
    "map_random": lambda tf, D: D.range(2).map(lambda x: tf.random_uniform([], seed=1)).repeat(2),
    "map_graph_seed": lambda tf, D: D.range(2).map(lambda x: tf.random_uniform([])).repeat(2),
    "map_py_func": lambda tf, D: D.range(3).map(lambda x: tf.py_func(lambda y: y * 2, [x], tf.int64)),
    "error_in_batch": lambda tf, D: D.range(7).map(inverse(tf)).take(9).batch(3),
    "error_in_shuffle": lambda tf, D: D.range(7).map(inverse(tf)).shuffle(3, seed=1),
    "error_in_prefetch": lambda tf, D: D.range(4).map(inverse(tf), 2).prefetch(2),
    "filter": lambda tf, D: D.range(9).filter(lambda x: tf.equal(x % 3, 1)),
    "interleave": lambda tf, D: D.range(6).interleave(lambda x: D.from_tensors(x).repeat(x), 3, 2).batch(20),
    "interleave_parallel": lambda tf, D: D.range(6).interleave(lambda x: D.range(x), 2, 1, 2).batch(20),
    "cache": lambda tf, D: D.range(3).shuffle(3).cache().repeat(2),
    "cache_file": lambda tf, D: D.range(2).map(lambda x: (tf.random_uniform([], seed=1), "a")).cache("kept"),
    "sparse_slices": lambda tf, D: D.from_tensor_slices(sparse(tf)).map(lambda x: x * 2.0).batch(2),
    "sparse_unbatch": lambda tf, D: D.from_tensors((sparse(tf), [1, 2, 3])).apply(
        tf.data.experimental.unbatch()
    ),
    "sparse_triples": lambda tf, D: D.from_sparse_tensor_slices(sparse(tf)),
    "generator": lambda tf, D: D.from_generator(
        counted, ({"n": tf.int32, "row": tf.float32}, tf.string), ({"n": [], "row": [None]}, []), args=[3]
    ).repeat(2),
    "generator_misshapen": lambda tf, D: D.from_generator(lambda: [[1], [1, 2], [3]], tf.int32, [1]),
    "lines": lambda tf, D: tf.data.TextLineDataset(["rows.txt", "rows.txt"], num_parallel_reads=2),
    "records": lambda tf, D: tf.data.TFRecordDataset(["rows.txt", "plain.rec"]),
    "gzip_records": lambda tf, D: tf.data.TFRecordDataset(D.from_tensors("packed.rec"), "GZIP"),
    "fixed_records": lambda tf, D: tf.data.FixedLengthRecordDataset("rows.txt", 5, 1, 2),
    "no_files": lambda tf, D: D.list_files("*.absent"),
    "listed_files": lambda tf, D: D.list_files("*.rec", shuffle=False),
}
# Their graphs have as many nodes as 1.15's, so that what is built after them gets the same seeds.
SAME_SIZE = [
    "slices",
    "shuffle",
    "shuffle_repeat",
    "padded",
    "map",
    "map_parallel",
    "records",
    "generator",
    "filter",
]

for name, build in DATASETS.items():
    cases.probe(functools.partial(iterated, build, name in SAME_SIZE), name)


@cases.probe
def one_shot(tf):
    tf.set_random_seed(2)
    scale = tf.constant(3, tf.int64)
    dataset = tf.data.Dataset.range(scale * 5).take(4).map(lambda x: x * scale).shuffle(4, seed=3).repeat(2)
    element = tf.data.make_one_shot_iterator(dataset).get_next()
    values = []
    for _ in range(2):
        with tf.Session() as sess:
            values.append(until_end(tf, sess, element))
    return values, element.name


@cases.probe
def reinitializable_and_feedable(tf):
    limit, handle = tf.placeholder(tf.int64, []), tf.placeholder(tf.string, [])
    shared = tf.data.Iterator.from_structure(tf.int64, tf.TensorShape([None]))
    starts = [shared.make_initializer(tf.data.Dataset.range(limit).batch(size)) for size in (1, 2)]
    other = tf.data.Dataset.range(7, 9).batch(1).make_one_shot_iterator()
    strings = tf.data.Dataset.from_tensors("a").make_one_shot_iterator()
    element, chosen = shared.get_next(), tf.data.Iterator.from_string_handle(handle, tf.int64).get_next()
    with tf.Session() as sess:
        seen = [outcome(tf, sess, element)]
        for start in starts:
            sess.run(start, {limit: 3})
            seen.append(until_end(tf, sess, element))
        sess.run(starts[0], {limit: 2})
        handles = sess.run([shared.string_handle(), other.string_handle(), strings.string_handle()])
        seen += [sess.run(chosen, {handle: handles[turn % 2]}) for turn in range(4)]
        seen += [raised(sess.run, chosen, {handle: wrong}) for wrong in (handles[2], "nonsense")]
    return seen, [x.name for x in starts], described(tf, [element, chosen])


def captured_variable(use_resource, tf):
    variable = tf.Variable(1, use_resource=use_resource)
    inner = tf.data.Dataset.range(1)
    dataset = tf.data.Dataset.range(9).flat_map(lambda _: inner.map(lambda x: variable + 0))
    direct = tf.data.Dataset.range(9).map(lambda x: variable + 0)
    iterators = [(dataset if use_resource else direct).make_initializable_iterator()]
    element = iterators[0].get_next()
    with tf.Session() as sess:
        for start in [iterators[0].initializer, variable.initializer][:: 1 if use_resource else -1]:
            sess.run(start)
        return [sess.run(step) for step in (element, variable.assign(5), element)]


cases.probe(functools.partial(captured_variable, False), "ref_variable")
cases.probe(functools.partial(captured_variable, True), "resource_variable")


@cases.probe
def reduce(tf):
    numbers = tf.data.Dataset.range(4)
    total = numbers.reduce((np.int64(0), 1.0), lambda state, x: (state[0] + x, state[1] * 2))
    grown = numbers.reduce(np.zeros(0, np.int64), lambda state, x: tf.concat([state, [x]], 0))
    with tf.Session() as sess:
        return sess.run([total, grown]), described(tf, [total, grown])


@cases.probe
def from_a_meta_graph(tf):
    dataset = tf.data.Dataset.from_tensor_slices([1, 2, 3]).flat_map(
        lambda x: tf.data.Dataset.from_tensors(x * 2)
    )
    dataset.padded_batch(2, []).make_one_shot_iterator().get_next(name="batch")
    exported = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(exported, import_scope="copy")
        return until_end(tf, sess, "copy/batch:0")


@cases.probe
def misuse(tf):
    D = tf.data.Dataset
    numbers, iterator = D.range(3), tf.data.Iterator.from_structure(tf.int32, [])
    return [
        raised(D.from_tensor_slices, ([1, 2], [1, 2, 3])),
        raised(D.from_tensor_slices, 1),
        raised(D.range),
        raised(D.zip, [numbers, numbers]),
        raised(D.from_generator, iter([1]), tf.int32),
        raised(numbers.map, lambda x, y: x),
        raised(numbers.filter, lambda x: x),
        raised(numbers.flat_map, lambda x: x),
        raised(numbers.apply, lambda x: 1),
        raised(numbers.concatenate, D.from_tensors("a")),
        raised(numbers.padded_batch, 2, [None]),
        raised(numbers.padded_batch, 2, [], 0),
        raised(numbers.batch, [1, 2]),
        raised(numbers.apply, tf.data.experimental.unbatch()),
        raised(numbers.reduce, 0, lambda state, x: x),
        raised(iter, numbers),
        raised(iterator.make_initializer, numbers),
        raised(iterator.make_initializer, D.from_tensors((1, 2))),
        raised(lambda: iterator.initializer),
        raised(D.from_tensors(tf.Variable(1)).make_one_shot_iterator),
        raised(D.range(tf.placeholder(tf.int64, [])).make_one_shot_iterator),
        raised(setattr, tf.data.Options(), "unknown", 1),
    ]


@cases.probe
def side_effects_in_a_function(tf):
    calls = tf.Variable(0, use_resource=True)
    tf.summary.scalar("outside", 1)

    def function(x):
        tf.summary.scalar("inside", x)
        return calls.assign_add(1)

    iterator = tf.data.Dataset.range(3).map(function).make_initializable_iterator()
    with tf.Session() as sess:
        sess.run([calls.initializer, iterator.initializer])
        return until_end(tf, sess, iterator.get_next()), [x.name for x in tf.get_collection("summaries")]
