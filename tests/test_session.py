"""What a session promises whichever tier runs it. tests/cases/sessions.py holds what 1.15 can answer."""

import gc
import inspect
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import stillflow as tf
from stillflow.runtime.backends.host import cost
from tests.cases._variables import started
from tests.harness import normal


def aligned(size):
    """XLA takes such an array without copying it."""
    ones = np.ones(size + 16, np.float32)
    return ones[-ones.ctypes.data % 64 // 4 :][:size]


def classifier():
    """A feed, the loss, a training step, and the placeholder of the labels."""
    tf.set_random_seed(1)
    x, labels = tf.placeholder(tf.float32, [None, 64]), tf.placeholder(tf.int32, [None])
    hidden = tf.layers.dense(x, 256, tf.tanh)

    def loss_of(hidden):
        logits = tf.layers.dense(hidden, 10, name="logits", reuse=tf.AUTO_REUSE)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))

    noisy = loss_of(tf.nn.dropout(hidden, rate=0.25))
    step = tf.train.AdamOptimizer().minimize(noisy, tf.train.get_or_create_global_step())
    return {x: normal(256, 64), labels: np.arange(256) % 10}, loss_of(hidden), step, labels


@pytest.fixture
def debug_lines(monkeypatch, capsys):
    """What the automatic tier has logged since it was last asked."""
    monkeypatch.setenv("STILLFLOW_DEBUG", "1")
    monkeypatch.setenv("STILLFLOW_COMPILE", "auto")
    return lambda: capsys.readouterr().err.splitlines()


def test_fetched_arrays_are_the_users_own(tier):
    v, c, x = tf.Variable(np.zeros(50_000, "f")), tf.constant([1, 2]), tf.placeholder(tf.float32)
    step, sess, fed = v.assign_add(x), started(tf), aligned(50_000)
    first = sess.run([step, v, tf.identity(x)], {x: fed})
    second = sess.run([step, step, v, c], {x: fed})
    assert [set(array) for array in first] == [{1}] * 3
    for array in first + second[2:]:
        array[:] = -1
    assert (set(fed), set(second[0]), sess.run(c).tolist()) == ({1}, {2}, [1, 2])
    assert set(sess.run(step, {x: fed})) == {3}


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_stored_feed_is_copied(tier, use_resource):
    v, twin = (tf.Variable(np.zeros(50_000, "f"), use_resource=use_resource) for _ in range(2))
    x, sess, fed = tf.placeholder(tf.float32, [50_000]), started(tf), aligned(50_000)
    sess.run([v.assign(x), twin.assign(x)], {x: fed})
    sess.run(twin.assign_add(x), {x: fed})
    assert set(fed) == {1}
    fed[:] = 7
    assert [set(array) for array in sess.run([v, twin])] == [{1}, {2}]


def test_a_timeout_ends_an_endless_loop(tier):
    limit = tf.placeholder(tf.int32, [])
    count = tf.while_loop(lambda x: x < limit, lambda x: (x + 1) % 100, [0])
    sess = tf.Session()
    assert sess.run(count, {limit: 5}) == 5
    with pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(count, {limit: 100}, tf.RunOptions(timeout_in_ms=20))
    with pytest.raises(tf.errors.DeadlineExceededError):
        tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=20)).run(count, {limit: 100})


@pytest.mark.parametrize("mode", ["never", "always", "auto"])
def test_threads_lose_no_update(mode, monkeypatch):
    monkeypatch.setenv("STILLFLOW_COMPILE", mode)
    table, count = tf.Variable(tf.zeros([300, 300])), tf.Variable(0)
    step = [table.assign_add(tf.ones_like(table)).op, count.assign_add(1)]
    spread, sess = tf.reduce_max(table) - tf.reduce_min(table), started(tf)

    def work(_):
        assert sess.run(spread) == 0
        return sess.run(step)[1]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(work, range(200))) == list(range(1, 201))
    assert (sess.run(table) == 200).all()


def test_a_steady_training_step_is_one_compiled_call(debug_lines):
    feed, loss, step, _ = classifier()
    sess = started(tf)
    assert not any("compiling" in line for line in debug_lines())
    losses = [sess.run([loss, step], feed)[0] for _ in range(30)]
    _, segment, compiling = debug_lines()
    assert "compilable" in segment and "compiling plan 2.1 for inputs" in compiling
    assert losses[-1] < losses[0]


def test_a_failed_step_changes_no_variable(tier):
    feed, _, step, labels = classifier()
    sess = started(tf)
    sess.run(step, feed)
    before = sess.run(tf.global_variables())
    with pytest.raises(tf.errors.InvalidArgumentError, match="label value of 10"):
        sess.run(step, {**feed, labels: feed[labels] + 1})
    np.testing.assert_equal(sess.run(tf.global_variables()), before)
    sess.run(step, feed)
    assert sess.run(tf.train.get_global_step()) == 2


def test_a_write_ordered_before_a_failure_happens_once(tier):
    count, index = tf.Variable(0), tf.placeholder(tf.int32, [])
    with tf.control_dependencies([count.assign_add(1)]):
        picked = tf.gather([1.0, 2.0], index)
    sess = started(tf)
    with pytest.raises(tf.errors.InvalidArgumentError):
        sess.run(picked, {index: 2})
    assert sess.run(count) == 1


def test_an_answer_stays_the_same_across_a_change_of_tier(debug_lines):
    x = tf.placeholder(tf.float32, [50_000])
    y, sess = tf.tanh(tf.exp(x) * x + tf.Variable(1.0)), started(tf)
    for _ in range(30):
        y = tf.sin(y) * x + 1
    feeds = [{x: normal(50_000, seed=seed)} for seed in range(6)]
    answers = [sess.run(y, feeds[0])]
    assert not any("compiling" in line for line in debug_lines())
    answers += [sess.run(y, feed) for feed in feeds[1:]]
    assert any("compiling" in line for line in debug_lines())
    np.testing.assert_equal([sess.run(y, feed) for feed in feeds], answers)


def test_a_seeded_program_repeats_exactly(debug_lines):
    def train():
        with tf.Graph().as_default():
            feed, loss, step, _ = classifier()
            sess = started(tf)
            return [sess.run([loss, step], feed)[0] for _ in range(8)], sess.run(tf.global_variables())

    np.testing.assert_equal(train(), train())
    assert sum("compiling" in line for line in debug_lines()) == 2


def test_unknown_sizes_through_many_products_stay_cheap(debug_lines):
    x = fed = tf.placeholder(tf.float32, [4, None, 8])
    for _ in range(12):
        x = tf.slice(tf.matmul(x, x, transpose_b=True), [0, 0, 0], [4, tf.shape(fed)[1], 8])
    assert tf.Session().run(x, {fed: np.zeros([4, 20, 8])}).shape == (4, 20, 8)
    assert [line for line in debug_lines() if "compiling" in line] == []


def test_work_is_foreseen_through_computed_shapes(debug_lines):
    x = tf.placeholder(tf.float32, [None, None, None])
    images = tf.reshape(x, tf.concat([tf.shape(x), [1]], 0))
    features = tf.nn.conv2d(images, tf.ones([3, 3, 1, 64]), 1, "VALID")
    session = tf.Session()
    for step in range(3):
        session.run(features, {x: np.full([4, 80, 80], step)})
    assert any("compiling" in line for line in debug_lines())


def test_a_summary_does_not_cut_a_sparse_step_in_two(debug_lines):
    ids = tf.placeholder(tf.int32, [None, 2])
    loss = tf.reduce_sum(tf.tanh(tf.gather(tf.Variable(normal(5, 3)), ids)))
    fetches = [tf.summary.scalar("loss", loss), tf.train.AdamOptimizer().minimize(loss)]
    session = started(tf)
    debug_lines()
    session.run(fetches, {ids: [[0, 1], [1, 4]]})
    *_, step, summary = [line for line in debug_lines() if " nodes" in line]
    assert "writes 5 variables" in step and "host, 1 nodes" in summary


def test_an_error_names_the_node_and_the_users_line(tier):
    ids = tf.placeholder(tf.int32, [None])
    picked, line = tf.gather(tf.ones([3, 2]), ids, name="lookup"), inspect.currentframe().f_lineno
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"indices\[1\] = 3 is not in \[0, 3\)"
    ) as caught:
        tf.Session().run(picked * 2, {ids: [0, 3]})
    assert caught.value.op is picked.op
    assert all(part in str(caught.value) for part in ("lookup", "test_session.py", str(line)))


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_initializer_is_not_compiled(debug_lines, monkeypatch, use_resource):
    monkeypatch.setattr(cost, "_ELEMENT_SECONDS", 1e-3)  # so that small variables count as large
    fed = tf.placeholder(tf.float32, [])
    flag = tf.Variable(False, use_resource=use_resource)
    weights = tf.Variable(tf.truncated_normal([60, 30]) * fed, use_resource=use_resource)
    tf.Variable(weights.initialized_value() * 2 + 1, use_resource=use_resource)
    sess, initialize = tf.Session(), tf.global_variables_initializer()
    sess.run(flag.initializer)
    for _ in range(10):
        sess.run(initialize, {fed: 1})
    assert not any("compiling" in line for line in debug_lines())
    sess.run(weights.assign(weights * 0.5 + 1))
    assert any("compiling" in line for line in debug_lines())


def test_every_shape_and_plan_shares_one_copy_of_a_large_constant(monkeypatch):
    monkeypatch.setenv("STILLFLOW_COMPILE", "always")
    x, weights = tf.placeholder(tf.float32, [None, 71]), normal(71, 73)
    y = tf.matmul(x, weights)

    def copies():
        return sum(array.shape == weights.shape for array in jax.live_arrays())

    with tf.Session() as sess:
        for fetch, rows in ((y, 1), (y, 2), (-y, 1)):
            found = sess.run(fetch, {x: np.ones((rows, 71))})
            np.testing.assert_allclose(abs(found[0]), abs(weights.sum(0)), atol=1e-4)
        assert copies() == 1
    gc.collect()
    assert copies() == 0
