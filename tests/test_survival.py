"""Interrupts, forks, long lives and other users of JAX, each in a process of its own."""

import os

import pytest

from tests.programs import launch, output

MODEL = """
import os, signal, threading
import numpy as np
import tensorflow as tf

def model():
    weights, count = tf.Variable(tf.ones([3, 3, 16, 16]) / 144), tf.Variable(0)
    images = tf.placeholder_with_default(tf.ones([8, 32, 32, 16]), None)
    loss = tf.reduce_mean(tf.tanh(tf.nn.conv2d(images, weights, [1, 1, 1, 1], "SAME")))
    step = tf.train.AdamOptimizer(1e-4).minimize(loss, count)
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess, step, count
"""
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


def lines(folder, source, tier="always"):
    return output(launch(folder, MODEL + source, STILLFLOW_COMPILE=tier, STILLFLOW_CACHE="off"))


@needs_signals
def test_ctrl_c_during_a_compile_or_a_step_loses_no_variable(tmp_path):
    source = """
sess, step, count = model()
saver = tf.train.Saver()
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
for attempt in range(6):
    try:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            sess.run(step)
    except KeyboardInterrupt:
        saver.save(sess, "./model")
    before = sess.run(count)
    sess.run(step)
    print(sess.run(count) - before, signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    assert lines(tmp_path, source) == ["1 True"] * 6


@needs_signals
def test_workers_fork_at_any_time(tmp_path):
    source = """
import multiprocessing

def train(sess, step, count):
    for _ in range(5):
        sess.run(step)
    print(sess.run(count), flush=True)

def in_a_worker(work):
    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(120)
    assert worker.exitcode == 0

in_a_worker(lambda: train(*model()))
parts = model()
in_a_worker(lambda: train(*parts))
train(*parts)
in_a_worker(lambda: train(*parts))
in_a_worker(lambda: train(*model()))
train(*parts)
"""
    assert lines(tmp_path, source) == ["5", "5", "5", "10", "5", "10"]


@pytest.mark.parametrize(("tier", "sessions"), [("never", 100), ("always", 6)])
def test_closed_sessions_leave_nothing_behind(tmp_path, tier, sessions):
    source = f"""
import gc, sys, weakref

def live_once():
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        v = tf.Variable(tf.ones([500, 500]))
        ones = tf.data.Dataset.from_tensors(1.0).repeat().prefetch(2)
        step = v.assign_add(v * ones.make_one_shot_iterator().get_next())
        sess.run(v.initializer)
        sess.run(step)
    return weakref.ref(graph)

def usage():
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(30)
    gc.collect()
    arrays = sys.modules["jax"].live_arrays() if "jax" in sys.modules else []
    return np.array([threading.active_count(), len(arrays), len(gc.get_objects())])

graphs = [live_once() for _ in range(2)]
before = usage()
graphs += [live_once() for _ in range({sessions})]
threads, arrays, objects = usage() - before
print(sum(graph() is not None for graph in graphs), threads, arrays, objects < 2000 or objects)
"""
    assert lines(tmp_path, source, tier) == ["0 0 0 True"]


def test_a_program_that_uses_jax_keeps_its_settings(tmp_path):
    source = """
import jax
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_debug_nans", True)
double = jax.jit(lambda x: 2 * x)
print(double(np.ones(1)).dtype)
settings = dict(jax.config.values)

x, v = tf.placeholder(tf.float64, [1, 2]), tf.Variable(np.zeros((1, 2)))
y = v.assign_add(tf.sqrt(x) + np.full(2, 2.0**-40))
seen_inside = tf.py_func(lambda value: double(value[:, 0]).dtype.name, [y], tf.string)
with tf.Session() as sess:
    sess.run(v.initializer)
    values, inside = sess.run([y, seen_inside], {x: jax.numpy.array([[1.0, -1.0]])})
print(values[0, 0] - 1 == 2.0**-40, values[0, 1], inside.decode())
print(double(np.ones(1)).dtype, settings.items() <= jax.config.values.items())
"""
    assert lines(tmp_path, source) == ["float32", "True nan float32", "float32 True"]
