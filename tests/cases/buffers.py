"""Puts and takes in one run, which TensorFlow runs side by side, and buffers that nodes share."""

import functools
import itertools
import threading

import numpy as np

from tests.cases._pipelines import outcome
from tests.harness import Cases, raised, static_shape

cases = Cases()


def session(tf):
    return tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20000, inter_op_parallelism_threads=8))


def area(tf):
    staged = tf.contrib.staging.StagingArea([tf.float32], [()], capacity=1)
    return (lambda x: staged.put([x])), (lambda: tf.reshape(staged.get(), []))


def queue(tf):
    made = tf.FIFOQueue(1, tf.float32, [()])
    return made.enqueue, made.dequeue


def one_slot(make, is_full, put_is_first, tf):
    """A training step takes an element while the next is computed from a feed and put."""
    put, take = make(tf)
    x, total, count = tf.placeholder(tf.float32, []), tf.Variable(0.0), tf.Variable(0)

    def fill():
        with tf.control_dependencies([put(x * x + 1)]):
            return count.assign_add(1)

    def train():
        return total.assign_add(take() * 2)

    filled, trained = (fill(), train()) if put_is_first else (train(), fill())[::-1]
    with session(tf) as sess:
        sess.run(tf.global_variables_initializer())
        if is_full:
            sess.run(filled, {x: 10})
        return [sess.run([trained, filled], {x: value}) for value in (1, 2, 3)]


for make, is_full, put_is_first in itertools.product((area, queue), (False, True), (False, True)):
    name = f"{make.__name__} {'full' if is_full else 'empty'} {'put' if put_is_first else 'take'} first"
    cases.probe(functools.partial(one_slot, make, is_full, put_is_first), name)


@cases.probe
def a_chain_built_from_its_end(tf):
    (put_1, take_1), (put_2, take_2), (put_3, take_3) = area(tf), queue(tf), area(tf)
    steps = [take_3(), put_3(take_2() + 1), put_2(take_1() * 10), put_1(tf.constant(4.0))]
    with session(tf) as sess:
        return sess.run(steps)[0]


@cases.probe
def more_elements_than_the_queue_holds(tf):
    made = tf.FIFOQueue(2, tf.int32, [()])
    add = tf.while_loop(lambda i, x: i < 9, lambda i, x: (i + 1, x + made.dequeue()), [0, 0])[1]
    many, put = made.dequeue_many(9), made.enqueue_many([np.arange(9)])
    with session(tf) as sess:
        return [sess.run([taken, put])[0] for taken in (many, add)]


@cases.probe
def inside_a_loop_and_a_branch(tf):
    put, take = queue(tf)

    def body(i, total):
        taken = take()
        with tf.control_dependencies([put(i), taken]):
            return i + 1, total + taken

    total = tf.while_loop(lambda i, _: i < 5, body, [0.0, 0.0], parallel_iterations=1)[1]
    taken, flag = take(), tf.placeholder(tf.bool, [])
    puts = tf.cond(flag, lambda: put(1.0), lambda: put(2.0))
    with session(tf) as sess:
        return sess.run(total), [sess.run([taken, puts], {flag: value})[0] for value in (True, False)]


@cases.probe
def an_answer_from_another_thread(tf):
    (ask, asked), (answer, answered) = queue(tf), queue(tf)
    steps, serve = [answered(), ask(3.0)], answer(asked() + 1)
    with session(tf) as sess:
        server = threading.Thread(target=sess.run, args=(serve,))
        server.start()
        found = sess.run(steps)[0]
        server.join()
    return found


@cases.probe
def an_accumulator_and_a_reader(tf):
    accumulator, names = tf.ConditionalAccumulator(tf.float32), tf.FIFOQueue(1, tf.string)
    taken = [accumulator.take_grad(2), tf.IdentityReader().read(names).value]
    puts = [accumulator.apply_grad(1.0), accumulator.apply_grad(4.0), names.enqueue("name")]
    with session(tf) as sess:
        return sess.run([taken, puts])[0]


@cases.probe
def a_run_that_times_out_stops_putting(tf):
    made, never = tf.FIFOQueue(1, tf.int32, [()]), tf.FIFOQueue(1, tf.int32).dequeue()
    with session(tf) as sess:
        sess.run(made.enqueue(1))
        error = raised(sess.run, [never, made.enqueue(2)], options=tf.RunOptions(timeout_in_ms=100))
        return error, sess.run(made.dequeue()), sess.run(made.size())


@cases.probe
def sparse_gradients_with_more_axes_than_their_accumulator(tf):
    steps = []
    for shape, row, dense in itertools.product(
        [(), [3], [3, 2], [None, 2, None]], [(), (2,), (4,), (2, 5)], [None, [3], [4, 2], [3, 2, 5]]
    ):
        accumulator = tf.SparseConditionalAccumulator(tf.float32, shape)
        gradient = np.ones((1, *row), "float32")
        steps.append((accumulator.apply_grad([1], gradient, dense), accumulator.take_grad(1)[2]))
    with session(tf) as sess:
        return [outcome(tf, sess, apply) or sess.run(shape).tolist() for apply, shape in steps]


@cases.probe
def nodes_that_share_a_queue_must_agree(tf):
    first = {"capacity": 9, "min_after_dequeue": 1, "dtypes": tf.float32, "seed": 1, "shared_name": "q"}
    changes = {"capacity": 5, "dtypes": tf.int32, "shapes": [()], "min_after_dequeue": 2, "seed": 3}
    others = [{}, {"seed": None}, *({name: value} for name, value in changes.items())]
    queues = [tf.RandomShuffleQueue(**{**first, **other}) for other in others]
    queues += [tf.PaddingFIFOQueue(3, tf.int32, [[size]], shared_name="p") for size in (3, None, 4)]
    with session(tf) as sess:
        return [outcome(tf, sess, made.size()) for made in queues]


@cases.probe
def joined_sources_are_padded_to_the_longest(tf):
    short, long = tf.ones([tf.placeholder_with_default(2, [])]), tf.ones([7])
    batch = tf.train.batch_join([[short], [long]], 1, dynamic_pad=True)
    return batch.shape.as_list(), static_shape(tf.train.batch_join([[long], [short]], 1, dynamic_pad=True))


@cases.probe
def a_readers_state_is_checked(tf):
    reader = tf.IdentityReader()
    with session(tf) as sess:
        junk = outcome(tf, sess, reader.restore_state("not a state: 123"))
    return junk, raised(reader.restore_state, ["a", "b"])
