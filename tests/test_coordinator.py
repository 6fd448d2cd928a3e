import sys
import threading

import pytest

import stillflow as tf


def start(coord, work):
    def guarded():
        with coord.stop_on_exception():
            work()

    thread = threading.Thread(target=guarded)
    coord.register_thread(thread)
    thread.start()
    return thread


def test_join_raises_the_first_error_once_all_have_stopped():
    coord = tf.train.Coordinator()
    waiter = start(coord, lambda: coord.wait_for_stop() and {}["later"])
    start(coord, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        coord.join()
    assert coord.joined and not waiter.is_alive()


def test_the_end_of_input_is_a_clean_stop():
    coord = tf.train.Coordinator()
    coord.request_stop(tf.errors.OutOfRangeError(None, None, "no more"))
    coord.join()
    assert coord.should_stop()


def test_an_error_after_join_is_raised_at_once_until_cleared():
    coord = tf.train.Coordinator()
    coord.join()
    with pytest.raises(KeyError):
        coord.request_stop(KeyError())
    coord.clear_stop()
    try:
        raise IndexError
    except IndexError:
        coord.request_stop(sys.exc_info())
    with pytest.raises(IndexError):
        coord.raise_requested_exception()


def test_threads_that_outlast_the_grace_period_are_named():
    coord, release = tf.train.Coordinator(), threading.Event()
    thread = start(coord, release.wait)
    coord.request_stop()
    try:
        with pytest.raises(RuntimeError, match="still running: Thread"):
            coord.join(stop_grace_period_secs=0)
        coord.join([thread], 0, ignore_live_threads=True)
    finally:
        release.set()


@pytest.mark.parametrize("interval", [None, 0.001])
def test_a_looper_runs_until_stopped(interval):
    coord, calls = tf.train.Coordinator(), []

    def work(item):
        calls.append(item)
        if len(calls) == 3:
            coord.request_stop()

    tf.train.LooperThread.loop(coord, interval, work, ["x"])
    coord.join()
    assert calls == ["x"] * 3
