"""The cache of compiled code: what hits, what must miss, and the faults that it survives."""

import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import stillflow as tf
from stillflow.base import code_cache, status
from stillflow.graph.registry import RULES, Rule
from stillflow.runtime.backends.compiled import cache_key, compiler, observer
from tests.programs import ROOT, STILLFLOW, environment, execute, launch, output, write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")

TRAINING = """
    import numpy as np, tensorflow as tf
    tf.set_random_seed(1)
    x = tf.placeholder(tf.float32, [256, 6, 64])
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(64), x, dtype=tf.float32)
    loss = tf.reduce_mean(tf.nn.dropout(outputs, 0.9) ** 2)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(40):
            print(repr(session.run([loss, step], {x: np.ones((256, 6, 64))})[0]))
"""


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Turns the cache on, and lists its files."""
    monkeypatch.setenv("STILLFLOW_CACHE", str(tmp_path))
    monkeypatch.setenv("STILLFLOW_COMPILE", "always")
    return lambda: sorted(tmp_path.glob("*/*"))


@pytest.fixture
def traces(monkeypatch):
    made, tracer = [], compiler.Observer
    monkeypatch.setattr(compiler, "Observer", lambda *a, **k: made.append(1) or tracer(*a, **k))
    return made


def evaluate(build, *arguments):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, None])
        fetch, feeds = build(x, *arguments), {x: np.arange(12).reshape(3, 4)}
        if isinstance(fetch, tuple):
            fetch, more = fetch
            feeds.update(more)
        session.run(tf.global_variables_initializer())
        return session.run(fetch, feeds)


def counted(x):
    total = tf.Variable(1.0)
    rows = tf.map_fn(lambda row: row * 2, x)
    return [total.assign_add(tf.reduce_sum(rows)), tf.shape(x), rows]


def test_a_hit_is_not_traced_and_gives_the_same_results(entries, traces):
    first, count = evaluate(counted), len(traces)
    np.testing.assert_equal(evaluate(counted), first)
    assert count == len(traces) == len(entries()) > 0


def growing(x):
    def double(y):
        return tf.concat([y, y], 0)

    return tf.while_loop(lambda y: tf.size(y) < 40, double, [x + 1], [tf.TensorShape([None, None])])


def test_what_could_not_be_traced_is_not_tried_again(entries, traces):
    first, count = evaluate(growing), len(traces)
    np.testing.assert_equal(evaluate(growing), first)
    assert first.shape == (12, 4) and count == len(traces) > 1


def test_a_passing_fault_in_tracing_is_not_remembered(entries, monkeypatch):
    def exhausted(*_):
        raise ValueError("out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(observer.Observer, "kernel", exhausted)
        assert evaluate(tf.square)[0, 2] == 4
    assert entries() == []


def fed_axis(x, axis):
    fed = tf.placeholder(tf.int32, [])
    return tf.reduce_sum(x, fed), {fed: axis}


def fed_flag(x, flag):
    fed = tf.placeholder(tf.bool, [])
    return tf.cond(fed, lambda: x + 1, lambda: x - 1), {fed: flag}


def fed_rows(x, count):
    fed = tf.placeholder(tf.float32, [None])
    return tf.reduce_sum(x) * tf.cast(tf.size(fed), tf.float32), {fed: np.ones(count)}


def variable_size(x, size):
    return tf.size(tf.Variable(tf.zeros(size), validate_shape=False))


def open_slice(x, column):
    """The start reaches the slice through the host, so only the graph says which column it is."""
    row = tf.placeholder(tf.int32, [])
    start = tf.stack([row, column])
    with tf.control_dependencies([tf.py_func(lambda _: 0, [start], tf.int64)]):
        return tf.slice(x, start, [1, -1]), {row: 1}


def loop_step(x, step):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y + step), [0, x])[1]


@pytest.mark.parametrize(
    ("build", "one", "other"),
    [
        (lambda x, factor: x * factor, 2.0, 3.0),
        (lambda x, zero: 1 / (x * zero + zero), 0.0, -0.0),
        (lambda x, alpha: tf.nn.leaky_relu(-x, alpha), 0.1, 0.2),
        (lambda x, op: op(x, 5.0, name="same"), tf.minimum, tf.maximum),
        (lambda x, dtype: tf.cast(x * 100, dtype), tf.int8, tf.int16),
        (lambda x, order: tf.subtract(*[x, tf.square(x)][::order]), 1, -1),
        (lambda x, at: tf.unstack(x, 3)[at], 0, 1),
        (fed_axis, 0, 1),
        (fed_flag, True, False),
        (fed_rows, 2, 3),
        (variable_size, 2, 3),
        (open_slice, 1, 2),
        (loop_step, 1.0, 2.0),
    ],
)
def test_any_difference_misses(entries, monkeypatch, build, one, other):
    first, second = evaluate(build, one), evaluate(build, other)
    monkeypatch.setenv("STILLFLOW_COMPILE", "never")
    assert not np.array_equal(first, second)
    np.testing.assert_allclose(second, evaluate(build, other), rtol=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda x, seed: x * tf.random_uniform([], seed=seed),
        lambda x, value: tf.reduce_sum(tf.constant(value, tf.float32, [5000]) * x[1, 1]),
    ],
)
def test_seeds_and_large_constants_are_arguments(entries, traces, monkeypatch, build):
    evaluate(build, 1)
    second = evaluate(build, 2)
    assert len(traces) == 1
    monkeypatch.setenv("STILLFLOW_COMPILE", "never")
    np.testing.assert_allclose(second, evaluate(build, 2), rtol=1e-6)


def test_a_segment_has_one_key_wherever_it_is_in_its_plan(entries, traces):
    def later(x, count):
        for _ in range(count):
            x = tf.py_func(lambda value: value, [x], tf.float32)
            x.set_shape([None, None])
        return tf.square(x, name=f"square_{count}") + 1

    assert [evaluate(later, count)[0, 2] for count in (1, 4)] == [5, 5]
    assert len(traces) == len(entries()) == 1


def test_every_compilable_op_can_be_described():
    assert [
        name for name, rule in RULES.items() if not rule.host and rule.kernel and not cache_key.is_ours(rule)
    ] == []


def test_a_kernel_from_elsewhere_is_never_cached(entries, monkeypatch):
    monkeypatch.setitem(RULES, "Neg", Rule(lambda k, x: x + 1, shape=None))
    assert evaluate(tf.negative)[0, 1] == 2
    assert entries() == []


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-100], lambda data: data[:-200] + bytes(200)]
)
def test_a_torn_entry_is_replaced(entries, traces, damage):
    expected = evaluate(tf.square)
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_equal([evaluate(tf.square), evaluate(tf.square)], [expected] * 2)
    assert len(traces) == 2


def test_an_entry_under_another_name_is_not_used(entries):
    evaluate(tf.square)
    evaluate(tf.negative)
    shutil.copy(*entries())
    assert [evaluate(tf.square)[0, 2], evaluate(tf.negative)[0, 2]] == [4, -2]


def test_a_cache_that_cannot_be_written_is_still_read(entries, traces, monkeypatch, capsys):
    def refuse(*arguments):
        raise PermissionError(30, "Read-only file system")

    evaluate(tf.square)
    monkeypatch.setattr(code_cache.files, "write_atomically", refuse)
    monkeypatch.setattr(os, "utime", refuse)
    assert [evaluate(tf.square)[0, 2], evaluate(tf.negative)[0, 2]] == [4, -2]
    assert (len(traces), len(entries()), capsys.readouterr().err) == (2, 1, "")


def test_a_folder_that_cannot_be_made_turns_it_off(entries, tmp_path, monkeypatch):
    monkeypatch.setenv("STILLFLOW_CACHE", str(write(tmp_path / "file", "") / "below"))
    assert evaluate(tf.square)[0, 2] == 4


@posix_only
def test_it_is_private(entries, traces):
    evaluate(tf.square)
    folder = entries()[0].parent
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    evaluate(tf.square)
    assert len(traces) == 2


def test_the_least_recently_used_go_first(entries, tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "MOST_BYTES", 1000)
    bystander = write(tmp_path / "thesis.txt", "x" * 2000)
    cache = code_cache.open_cache()
    for age, key in enumerate([b"a", b"b", b"c", b"d"]):
        before = entries()
        cache.put(key, key * 200)
        os.utime(*set(entries()) - set(before), (age, age))
    cache.get(b"a")
    cache.put(b"e", b"e" * 200)
    assert [key for key in "abcde" if cache.get(key.encode())] == list("acde")
    assert bystander.exists()


def test_processes_share_it_and_it_never_changes_the_numbers(tmp_path):
    variables = {"STILLFLOW_CACHE": str(tmp_path / "cache")}
    command = [*STILLFLOW, "run", str(write(tmp_path / "main.py", TRAINING))]
    pair = [subprocess.Popen(command, env=environment(**variables), stdout=subprocess.PIPE) for _ in "ab"]
    cold = [process.communicate()[0].decode().splitlines() for process in pair]
    warm = execute(command, tmp_path, STILLFLOW_DEBUG="1", **variables)
    assert warm.stderr.count("in the cache") == warm.stderr.count("compiling") > 0
    assert cold == [warm.stdout.splitlines()] * 2 and len(cold[0]) == 40


def test_a_changed_kernel_misses(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src")
    source = "import stillflow as tf; x = tf.placeholder(tf.float32); print(tf.Session().run(-x, {x: 3}))"
    variables = {"STILLFLOW_COMPILE": "always", "STILLFLOW_CACHE": "cache", "PYTHONPATH": "src"}
    for _ in range(2):
        assert output(execute([sys.executable, "-c", source], tmp_path, **variables)) == ["-3.0"]
        with open(tmp_path / "src/stillflow/ops/math/products.py", "a") as file:
            file.write("\n")
    assert len(list(tmp_path.glob("cache/*/*"))) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have their own place for caches")
def test_by_default_it_is_in_the_users_cache_folder(tmp_path):
    source = "import tensorflow as tf; x = tf.placeholder(tf.float32); tf.Session().run(-x, {x: 3})"
    variables = {"STILLFLOW_COMPILE": "always", "XDG_CACHE_HOME": str(tmp_path / "home")}
    output(launch(tmp_path, source, STILLFLOW_CACHE="OFF", **variables))
    assert not (tmp_path / "home").exists()
    output(launch(tmp_path, source, STILLFLOW_CACHE="", **variables))
    assert len(list(tmp_path.glob("home/stillflow/*/*"))) == 1


def test_ctrl_c_during_a_compile_loses_nothing(entries, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    count = tf.Variable(5)
    step = count.assign_add(1)
    with tf.Session() as session:
        session.run(count.initializer)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(compiler, "run_passes", interrupt)
            session.run(step)
        assert session.run(step) == 6


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_status_line_and_it_is_erased(monkeypatch, is_terminal):
    class Stream(list):
        write, isatty, flush = list.append, lambda self: is_terminal, lambda self: written.set()

    written = threading.Event()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(status, "_LONG_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", Stream())
    with status.status_line("busy"):
        written.wait(30 if is_terminal else 0.05)
    assert "".join(sys.stderr) == "busy\b\b\b\b\x1b[K" * is_terminal
