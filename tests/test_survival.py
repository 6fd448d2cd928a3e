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


@needs_signals
@pytest.mark.parametrize(("tier", "name"), [("always", "SIGINT"), ("never", "SIGTERM")])
def test_no_handler_runs_inside_jax_or_llvm(tmp_path, tier, name):
    source = f"""
import sys, traceback

FRAGILE = tuple(os.sep + package + os.sep for package in ("jax", "jaxlib", "llvmlite"))
entered, handled = set(), []

def is_fragile(frame):
    return any(part in frame.f_code.co_filename for part in FRAGILE)

def signal_from_each_function(frame, event, argument):
    if event == "call" and frame.f_code not in entered:
        entered.add(frame.f_code)
        if is_fragile(frame):
            signal.raise_signal(signal.{name})

def handler(*_):
    handled.append(any(is_fragile(frame) for frame, _ in traceback.walk_stack(sys._getframe())))

sess = tf.Session()
weights = tf.Variable(np.ones((64, 64), "float32"))
larger = tf.image.resize_bilinear(tf.ones([1, 50, 50, 3]), [90, 90])
signal.signal(signal.{name}, handler)
sys.settrace(signal_from_each_function)
sess.run(weights.initializer)
sess.run([larger, weights.assign(tf.matmul(weights, weights))])
sys.settrace(None)
print(set(handled), signal.getsignal(signal.{name}) is handler)
"""
    assert lines(tmp_path, source, tier) == ["{False} True"]


@needs_signals
@pytest.mark.parametrize("tier", ["never", "always"])
def test_a_step_is_whole_wherever_a_handler_raises(tmp_path, tier):
    source = """
import itertools, sys

counts = [tf.Variable(np.zeros(3)) for _ in range(3)]
step = tf.group([count.assign_add(np.ones(3)) for count in counts] + [tf.random_normal([3])])
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for _ in range(2):
    sess.run([step, counts]), sess.run(step), sess.run(counts)
numbers = signal.SIGINT, signal.SIGTERM, signal.SIGALRM
for number in numbers:
    signal.signal(number, signal.default_int_handler)

def is_interrupted(moment, number):
    events = itertools.count()
    try:
        sys.setprofile(lambda *_: next(events) == moment and signal.raise_signal(number))
        sess.run(step)
        sys.setprofile(None)
    except KeyboardInterrupt:
        sys.setprofile(None)
        return True
    assert next(events) <= moment, "the signal was lost"
    return False

for number in numbers:
    moment = 0
    while is_interrupted(moment, number):
        assert np.ptp(sess.run(counts)) == 0
        moment += 1
    print(moment > 50)
other = threading.Thread(target=sess.run, args=(step,), daemon=True)
other.start()
other.join(60)
print("a lock is still held" if other.is_alive() else "free")
"""
    assert lines(tmp_path, source, tier) == ["True"] * 3 + ["free"]
