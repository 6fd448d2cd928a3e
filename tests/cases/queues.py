import functools

import numpy as np

from tests.cases._pipelines import described, in_scratch_folder, outcome, until_end, write_samples
from tests.harness import Cases, raised

cases = Cases()

QUEUES = {
    "fifo": lambda tf: tf.FIFOQueue(9, [tf.int32, tf.string], [(2,), ()]),
    "shuffle": lambda tf: tf.RandomShuffleQueue(9, 2, [tf.int32, tf.string], [(2,), ()], seed=5),
    "padding": lambda tf: tf.PaddingFIFOQueue(9, [tf.int32, tf.string], [(None,), ()]),
}


def life_of_a_queue(make, tf):
    queue = make(tf)
    steps = [
        queue.enqueue_many([np.arange(14).reshape(7, 2), list("abcdefg")]),
        queue.enqueue([[20, 21], "z\0"]),
        queue.dequeue(),
        queue.dequeue_many(3),
        queue.dequeue_many(0),
        queue.dequeue_many(tf.placeholder_with_default(-1, [])),
        queue.enqueue([tf.placeholder_with_default(1, None), "y"]),
        queue.is_closed(),
        queue.close(),
        queue.is_closed(),
        queue.close(),
        queue.close(cancel_pending_enqueues=True),
        queue.enqueue([[0, 0], "x"]),
        queue.dequeue_many(5),
        queue.size(),
        queue.dequeue_up_to(3),
        queue.dequeue_up_to(3),
        queue.dequeue_up_to(3),
        queue.dequeue(),
    ]
    with tf.Session() as sess:
        values = [outcome(tf, sess, step) for step in steps]
    return values, [x.name for x in tf.nest.flatten(steps)], described(tf, steps[2:4] + steps[-2:])


for name, make in QUEUES.items():
    cases.probe(functools.partial(life_of_a_queue, make), name)


@cases.probe
def padding_priority_names_and_lists(tf):
    padding = tf.PaddingFIFOQueue(5, [tf.float32, tf.string], [(None, 2), (None,)], names=["x", "s"])
    priority = tf.PriorityQueue(5, [tf.string], [()])
    plain = [tf.FIFOQueue(2, tf.int32), tf.FIFOQueue(2, tf.int32)]
    steps = [
        padding.enqueue({"x": [[1, 2]], "s": ["a", "b"]}),
        padding.enqueue({"x": [[3, 4], [5, 6]], "s": ["c"]}),
        padding.dequeue_many(2),
        priority.enqueue_many([[3, -1, 2], ["c", "a", "b"]]),
        priority.dequeue(),
        priority.dequeue_many(2),
        tf.QueueBase.from_list(tf.placeholder_with_default(1, []), plain).enqueue([[1, 2, 3]]),
        [queue.size() for queue in plain],
        plain[1].dequeue_many(1),
        plain[1].dequeue(),
    ]
    with tf.Session() as sess:
        return [outcome(tf, sess, step) for step in steps]


@cases.probe
def ref_handles_and_shared_names(tf):
    handles = [tf.raw_ops.FIFOQueue(component_types=[tf.string], shared_name="names") for _ in range(2)]
    first, second = (tf.QueueBase([tf.string], None, None, handle) for handle in handles)
    taken = second.dequeue()
    with tf.Session() as sess:
        return sess.run(first.enqueue("a")), sess.run(taken), taken.op.type


@cases.probe
def accumulators(tf):
    mean, total = (
        tf.ConditionalAccumulator(tf.float32, [2], reduction_type=kind) for kind in ("MEAN", "SUM")
    )
    rows = [tf.SparseConditionalAccumulator(tf.float32, shape) for shape in (None, [9, 2])]
    steps = []
    for each in (mean, total):
        steps += [each.apply_grad([1.0, 2.0]), each.apply_grad([3.0, 7.0], 4), each.num_accumulated()]
        steps += [each.take_grad(1), each.apply_grad([1.0, 1.0]), each.num_accumulated(), each.take_grad(0)]
        steps += [each.set_global_step(3), each.apply_grad([1.0, 1.0], 2), each.apply_grad([5.0, 5.0], 3)]
        steps += [each.apply_grad(tf.placeholder_with_default([1.0], None), 9), each.take_grad(1)]
    for each in rows:
        steps += [
            each.apply_grad([0, 2], [[1.0, 2.0], [3.0, 4.0]]),
            each.apply_grad([2], [[5.0, 8.0]], [9, 2]),
        ]
        steps += [each.apply_grad([1], [[1.0]]), each.num_accumulated(), each.take_grad(2)]
    with tf.Session() as sess:
        return [outcome(tf, sess, step) for step in steps], mean.name, described(tf, steps[3])


@cases.probe
def staging(tf):
    area = tf.contrib.staging.StagingArea([tf.int32, tf.string], [(2,), ()], ["x", "s"], capacity=3)
    single = tf.contrib.staging.StagingArea([tf.float32], memory_limit=8)
    steps = [area.put({"x": tf.constant([index, 0]), "s": tf.constant("a")}) for index in range(3)]
    steps += [area.peek(1), area.get(), area.size(), area.clear(), area.size()]
    steps += [single.put([tf.ones(3)]), single.put([tf.ones(2)]), single.get()]
    with tf.Session() as sess:
        return [outcome(tf, sess, step) for step in steps], described(tf, steps[4])


@cases.probe
def misuse(tf):
    queue, x = tf.FIFOQueue(2, [tf.int32], [(2,)]), tf.placeholder(tf.int32, [None])
    return [
        raised(queue.enqueue, [[1, 2, 3]]),
        raised(queue.enqueue, {"a": 1}),
        raised(queue.enqueue, [tf.zeros([2])]),
        raised(queue.enqueue_many, [[1, 2]]),
        raised(tf.FIFOQueue, 2, [tf.int32], [(None,)]),
        raised(tf.FIFOQueue, 2, [tf.int32], [(), ()]),
        raised(tf.train.batch, [x], 2),
        raised(tf.train.batch, [], 2),
        raised(tf.train.batch_join, [[1], [1.0]], 2),
        raised(tf.train.shuffle_batch, [1], 2, 5, 5),
        raised(tf.train.maybe_batch, [1], [True], 2),
        raised(tf.train.string_input_producer, []),
        raised(tf.train.string_input_producer, "one.txt"),
        raised(tf.train.range_input_producer, 3, num_epochs=0),
        raised(tf.train.QueueRunner, queue, []),
        raised(tf.train.start_queue_runners),
    ]


READERS = {
    "text": (lambda tf: tf.TextLineReader(1), "rows.txt"),
    "records": (lambda tf: tf.TFRecordReader(), "plain.rec"),
    "gzip": (lambda tf: tf.TFRecordReader(options=tf.python_io.TFRecordOptions("GZIP")), "packed.rec"),
    "fixed": (lambda tf: tf.FixedLengthRecordReader(3, 1, 1), "rows.txt"),
    "overlapping": (lambda tf: tf.FixedLengthRecordReader(3, 1, 1, 2), "rows.txt"),
    "spaced": (lambda tf: tf.FixedLengthRecordReader(2, hop_bytes=5), "rows.txt"),
    "whole": (lambda tf: tf.WholeFileReader(), "rows.txt"),
    "identity": (lambda tf: tf.IdentityReader(), "rows.txt"),
    "missing": (lambda tf: tf.TextLineReader(), "absent.txt"),
}


def reading(make, path, tf):
    names, reader = tf.FIFOQueue(3, [tf.string], [()]), make(tf)
    several = reader.read_up_to(names, 10)
    counts = [reader.num_records_produced(), reader.num_work_units_completed()]
    steps = [reader.read(names), counts, several, several, several, counts, reader.reset(), counts]
    with in_scratch_folder(), tf.Session() as sess:
        write_samples(tf)
        sess.run(names.enqueue_many([[path, path]]))
        sess.run(names.close())
        return [outcome(tf, sess, step) for step in steps], described(tf, steps[:3])


for name, row in READERS.items():
    cases.probe(functools.partial(reading, *row), f"{name}_reader")


def number(tf, count=5):
    return tf.train.range_input_producer(count, num_epochs=1, shuffle=False).dequeue()


def sparse_row(tf, x):
    return tf.SparseTensor([[tf.cast(x, tf.int64)]], [x], [5])


def ragged(tf):
    x = number(tf)
    return {"row": tf.range(x), "word": tf.fill([x], "w")}


def odd(tf):
    x = number(tf)
    return [x], tf.equal(x % 2, 1)


def odd_rows(tf):
    rows = number(tf, 2) + tf.range(3)
    return [rows], tf.equal(rows % 2, 1)


# In each, the order is fixed: a shuffling queue only gives out elements once it is closed.
PIPELINES = {
    "strings": lambda tf: tf.train.string_input_producer(list("abcd"), num_epochs=2).dequeue(),
    "no_strings": lambda tf: tf.train.string_input_producer(["a"], num_epochs=1, name="n").dequeue_many(2),
    "slices": lambda tf: tf.train.slice_input_producer([[1, 2, 3], list("abc")], num_epochs=2),
    "rows": lambda tf: tf.train.input_producer([[1, 2], [3, 4]], num_epochs=1, seed=2).dequeue(),
    "batch": lambda tf: tf.train.batch([number(tf), "a"], 2),
    "smaller": lambda tf: tf.train.batch([number(tf)], 2, allow_smaller_final_batch=True, capacity=1),
    "many": lambda tf: tf.train.batch([number(tf, 2) + tf.range(3)], 4, enqueue_many=True),
    "padded": lambda tf: tf.train.batch(ragged(tf), 2, dynamic_pad=True),
    "sparse": lambda tf: tf.train.batch([sparse_row(tf, number(tf)), 1], 2),
    "join": lambda tf: tf.train.batch_join([[number(tf)]], 2),
    "maybe": lambda tf: tf.train.maybe_batch(*odd(tf), batch_size=2),
    "maybe_rows": lambda tf: tf.train.maybe_batch(*odd_rows(tf), batch_size=3, enqueue_many=True),
    "shuffle": lambda tf: tf.train.shuffle_batch([number(tf, 7)], 2, 20, 10),
    "shuffle_join": lambda tf: tf.train.shuffle_batch_join([{"x": number(tf)}], 2, 20, 10, seed=3),
}


def running(name, tf):
    tf.set_random_seed(1)
    fetches, graph = PIPELINES[name](tf), tf.get_default_graph()
    keys = ["local_variables", "queue_runners", "summaries"]
    built = {key: [x.name for x in graph.get_collection(key)] for key in keys}
    if name not in ("sparse", "maybe", "maybe_rows"):
        built.update(nodes=graph.version, names=[x.name for x in tf.nest.flatten(fetches)])
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        values = until_end(tf, sess, fetches)
        coordinator.request_stop()
        coordinator.join(threads)
    return built, described(tf, fetches), values, len(threads)


for name in PIPELINES:
    cases.probe(functools.partial(running, name), f"{name}_pipeline")


def all_of(tf, fetches):
    """Everything that a pipeline gives, in an order that its threads do not decide."""
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        with tf.contrib.slim.queues.QueueRunners(sess):
            values = until_end(tf, sess, fetches)
    return sorted(values, key=str), described(tf, fetches)


@cases.probe
def buckets(tf):
    x = number(tf, 8)
    bucket = tf.contrib.training.bucket_by_sequence_length
    return all_of(
        tf,
        bucket(x, {"row": tf.range(x), "x": x}, 2, [3, 5], dynamic_pad=True, allow_smaller_final_batch=True),
    )


@cases.probe
def slim_providers(tf):
    class Decoder:
        def list_items(self):
            return ["twice"]

        def decode(self, record, items):
            return [tf.reshape(record + record, [])]

    slim = tf.contrib.slim
    with in_scratch_folder():
        write_samples(tf)
        dataset = slim.dataset.Dataset("plain.*", tf.TFRecordReader, Decoder(), 3, None)
        provider = slim.dataset_data_provider.DatasetDataProvider(dataset, num_readers=2, num_epochs=2)
        batch = tf.train.batch(provider.get(["twice", "record_key"]), 1, shapes=[(), ()])
        names = [x.name for x in tf.local_variables()]
        return all_of(tf, slim.prefetch_queue.prefetch_queue(batch).dequeue()), names


@cases.probe
def runners_in_a_meta_graph(tf):
    tf.train.batch([number(tf)], 2, name="pairs")
    exported = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(exported, import_scope="copy")
        sess.run(tf.local_variables_initializer())
        threads = tf.train.start_queue_runners()
        values = until_end(tf, sess, "copy/pairs:0")
        for thread in threads:
            thread.join()
    return values, list(exported.collection_def["queue_runners"].bytes_list.value)
