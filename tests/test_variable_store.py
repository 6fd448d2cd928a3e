"""Variables without a session, and who waits for whom."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import stillflow as tf
from stillflow.graph.registry import RULES, Rule
from stillflow.graph.shape_query import same_as_input
from stillflow.runtime.state.variables import VariableStore
from tests.cases._variables import started


def test_a_store_needs_no_session():
    store, op = VariableStore(), tf.Variable([1.0], validate_shape=False).op
    for value in ([2.0], [3.0], [4.0, 5.0]):
        store.variable(op).commit(np.array(value))
    assert (store.variable(op).value.tolist(), store.variable(op).writes, store.layout) == ([4, 5], 3, 2)
    store.forget(lambda container: container == "")
    assert store.variable(op).value is None


def test_a_writer_waits_for_the_readers():
    store, is_writing = VariableStore(), threading.Event()

    def write():
        with store.lock:
            store.wait_for_readers()
            is_writing.set()

    with store.lock:
        reader = store.begin_reading()
    writer = threading.Thread(target=write)
    writer.start()
    assert not is_writing.wait(0.05)
    store.end_reading(reader)
    writer.join()
    assert is_writing.is_set()


@pytest.fixture
def meeting(monkeypatch):
    """Makes `tf.negative` wait, on either tier, until two runs are inside it."""
    barrier = threading.Barrier(2, timeout=20)

    def meet(x):
        barrier.wait()
        return x

    def kernel(k, x):
        return jax.pure_callback(meet, jax.ShapeDtypeStruct(x.shape, x.dtype), x) if k.traced else meet(x)

    monkeypatch.setitem(RULES, "Neg", Rule(kernel, same_as_input))


def test_two_threads_read_a_variable_at_once(meeting, tier):
    noisy = tf.Variable([1.0, 2.0]) + tf.random_uniform([2], 0, 0)
    other = tf.negative(tf.global_variables()[0] * 2)
    sess = started(tf)
    with ThreadPoolExecutor(2) as threads:
        results = threads.map(sess.run, [tf.negative(noisy), other])
    assert [x.tolist() for x in results] == [[1, 2], [2, 4]]


@pytest.mark.parametrize("tier", ["always"], indirect=True)
def test_two_towers_read_a_variable_at_once(meeting, tier):
    variable, towers = tf.Variable([1.0, 2.0]), []
    for number in (1, 2):
        with tf.device(f"/cpu:{number}"):
            towers.append(tf.negative(variable * number))
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 3})) as sess:
        sess.run(variable.initializer)
        assert sess.run(tf.add_n(towers)).tolist() == [3, 6]


@pytest.mark.parametrize("tier", ["always"], indirect=True)
def test_towers_run_inside_a_loop_on_the_host_that_writes_a_variable(tier):
    total = tf.Variable(0)

    def step(count, x):
        towers = []
        for number in (1, 2):
            with tf.device(f"/cpu:{number}"):
                towers.append(x * number)
        with tf.control_dependencies([total.assign_add(tf.size(tf.where(tf.add_n(towers) > 0)))]):
            return count + 1, x

    loop = tf.while_loop(lambda count, _: count < 2, step, [0, tf.ones([4])])
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 3})) as sess:
        sess.run(total.initializer)
        sess.run(loop)
        assert sess.run(total) == 8
