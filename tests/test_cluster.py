"""Sessions on a cluster whose tasks all live in this process, and talk over loopback."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stillflow as tf
from stillflow.runtime.cluster.link import Link
from tests.harness import normal

PS0, PS1 = "/job:ps/task:0", "/job:ps/task:1"


@pytest.fixture(scope="module")
def cluster():
    return tf.test.create_local_cluster(2, 2)


@pytest.fixture
def targets(cluster):
    """The workers' targets, with nothing left of earlier tests."""
    found = [server.target for server in cluster[0]]
    tf.Session.reset(found[0])
    return found


@pytest.fixture
def calls(monkeypatch):
    """The task and the bytes, there and back, of each call."""
    seen, call = [], Link.call

    async def watched(self, op, content):
        reply = await call(self, op, content)
        seen.append((self._task.number, len(pickle.dumps((content, reply)))))
        return reply

    monkeypatch.setattr(Link, "call", watched)
    return seen


def on_worker(number=0, servers=2):
    return tf.device(tf.train.replica_device_setter(servers, worker_device=f"/job:worker/task:{number}"))


def started(target, **config):
    sess = tf.Session(target, config=tf.ConfigProto(**config))
    sess.run([tf.global_variables_initializer(), tf.tables_initializer()])
    return sess


def in_parallel(work, targets):
    """Calls `work(number, target)` for each worker, in a thread and a graph of its own."""

    def own_graph(number):
        with tf.Graph().as_default(), on_worker(number):
            return work(number, targets[number])

    with ThreadPoolExecutor() as threads:
        return list(threads.map(own_graph, range(len(targets))))


def language_model(optimizer, use_resource):
    """Has a sharded embedding, a loop, a branch, randomness, moving averages and a regularizer."""
    tf.set_random_seed(1)
    ids, step = tf.placeholder(tf.int32, [4, 3]), tf.train.get_or_create_global_step()
    with tf.variable_scope("model", use_resource=use_resource, regularizer=tf.nn.l2_loss):
        table = tf.get_variable("table", [10, 5], partitioner=tf.fixed_size_partitioner(2), regularizer=None)
        rows = tf.nn.dropout(tf.nn.embedding_lookup(table, ids), rate=0.2)
        _, state = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(3), rows, dtype=tf.float32)
        normed = tf.layers.batch_normalization(state, training=step < 2)
    loss = tf.reduce_sum(tf.sin(normed + 1)) + 0.01 * tf.losses.get_regularization_loss()
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return ids, loss, optimizer.minimize(loss, step)


@pytest.mark.parametrize("use_resource", [False, True])
def test_training_on_a_cluster_gives_what_one_process_gives(targets, monkeypatch, use_resource):
    def learned(sess):
        batches = np.random.RandomState(0).randint(10, size=(3, 1, 3)).repeat(4, 1) + np.arange(4)[:, None]
        losses = [sess.run([loss, train], {ids: batch % 10})[0] for batch in batches]
        return [losses, *sess.run(tf.global_variables())]

    with on_worker():
        ids, loss, train = language_model(tf.train.AdamOptimizer(0.01), use_resource)
    monkeypatch.setenv("STILLFLOW_COMPILE", "never")
    alone = learned(started("", allow_soft_placement=True))
    for ours, expected in zip(learned(started(targets[0])), alone):
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("servers", "use_resource"), [(1, False), (2, True)])
def test_a_step_is_one_pull_and_one_push_of_the_touched_rows(targets, calls, tier, servers, use_resource):
    with on_worker(servers=servers), tf.variable_scope("", use_resource=use_resource):
        step, ids = tf.train.get_or_create_global_step(), tf.placeholder(tf.int32, [None])
        table = tf.get_variable("table", [20000, 16], initializer=tf.zeros_initializer())
        weights = tf.get_variable("weights", [16, 2], initializer=tf.ones_initializer())
        loss = tf.reduce_sum(tf.matmul(tf.gather(table, ids), weights))
        train = tf.train.AdagradOptimizer(0.1).minimize(loss, step)
    sess = started(targets[0])
    for _ in range(2):
        calls.clear()
        second_loss = sess.run([train, loss, step], {ids: [3, 7, 3]})[1]
    assert second_loss == pytest.approx(-3.2 * (2 * 4 / 16.1**0.5 + 2 / 4.1**0.5), rel=1e-5)
    assert sorted(task for task, _ in calls) == sorted([*range(servers)] * 2)
    assert sum(size for _, size in calls) < 5000


def test_initial_values_are_made_on_the_server(targets, calls):
    with on_worker():
        table = tf.get_variable("table", [20000, 16], initializer=tf.random_uniform_initializer(2, 3))
    assert 2 <= started(targets[0]).run(tf.gather(table, 5)).min() < 3
    assert sum(size for _, size in calls) < 20000


def test_concurrent_workers_lose_no_update(targets):
    def build():
        count, total = tf.Variable(0, name="count"), tf.Variable([0.0, 0.0], name="total")
        descend = tf.train.GradientDescentOptimizer(1.0).minimize(-tf.reduce_sum(total))
        return count, total, [tf.cond(count >= 0, lambda: count.assign_add(1), lambda: -1), descend]

    def work(number, target):
        sess, step = tf.Session(target), build()[2]
        return [sess.run(step)[0] for _ in range(40)]

    with on_worker():
        count, total, _ = build()
    sess = started(targets[0])
    first, second = in_parallel(work, targets)
    assert sorted(first + second) == list(range(1, 81))
    assert (sess.run(count), list(sess.run(total))) == (80, [80, 80])


def test_synchronous_replicas_apply_the_mean_and_both_stop(targets):
    in_step = threading.Barrier(2)  # or a quick worker could take both tokens, and give both gradients

    def work(number, target):
        step = tf.train.get_or_create_global_step()
        dense, table = tf.Variable([0.0], name="dense"), tf.Variable([[0.0]] * 3, name="table")
        loss = (number + 1) * (tf.reduce_sum(dense) + tf.reduce_sum(tf.gather(table, [number])))
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 2)
        train = optimizer.minimize(loss, step)
        hooks = [optimizer.make_session_run_hook(not number, 0), tf.train.StopAtStepHook(last_step=5)]
        with tf.train.MonitoredTrainingSession(target, not number, hooks=hooks) as sess:
            while not sess.should_stop():
                sess.run(train)
                in_step.wait()
        return tf.Session(target).run([step, dense, table])

    step, dense, table = in_parallel(work, targets)[0]
    assert (step, dense.tolist(), table.tolist()) == (5, [-7.5], [[-5], [-10], [0]])


def test_a_named_queue_is_shared_and_an_abandoned_wait_takes_nothing(targets):
    with tf.device(PS0):
        named, private = tf.FIFOQueue(3, tf.string, shared_name="work"), tf.FIFOQueue(3, tf.int32)
    first, second = map(tf.Session, targets)
    take = named.dequeue()
    with pytest.raises(tf.errors.DeadlineExceededError):
        second.run(take, options=tf.RunOptions(timeout_in_ms=300))
    first.run([named.enqueue("a"), private.enqueue(1)])
    assert (first.run(private.size()), second.run(private.size())) == (1, 0)
    assert second.run(take) == b"a"
    first.run(named.close())
    with pytest.raises(tf.errors.OutOfRangeError, match="This happened on /job:ps") as caught:
        second.run(take)
    assert caught.value.op is take.op


def test_a_read_after_a_wait_sees_what_another_worker_wrote(targets):
    with tf.device(PS0):
        value = tf.Variable(1)
    with tf.device(PS1):
        ready = tf.FIFOQueue(1, tf.int32, shared_name="ready")
    with tf.control_dependencies([ready.dequeue()]):
        doubled = 2 * value.read_value()
    with tf.control_dependencies([value.assign(5)]):
        signal = ready.enqueue(0)
    writer = started(targets[0])
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(tf.Session(targets[1]).run, doubled)
        writer.run(signal)
    assert waiting.result() == 10


def test_tables_datasets_loops_and_callbacks_work_across_tasks(targets):
    with tf.device(PS1):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 2], ["a", "b"]), "?")
        numbers = tf.data.Dataset.range(5).map(lambda x: tf.cast(x + 1, tf.int32))
        number = numbers.make_one_shot_iterator().get_next()
        count = tf.Variable(0)
    word = tf.py_func(bytes.upper, [table.lookup(number)], tf.string)
    loop = tf.while_loop(lambda i: i < 4, lambda i: tf.tuple([i + 1, count.assign_add(i)])[0], [0])
    sess = started(targets[0])
    assert [sess.run(word) for _ in range(3)] == [b"A", b"B", b"?"]
    assert sess.run([loop, count]) == [4, 6]


def test_a_failure_on_another_task_keeps_its_cause(targets):
    with tf.device(PS1):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
        found = table.lookup(tf.constant(1))
    with pytest.raises(tf.errors.FailedPreconditionError, match="This happened on /job:ps") as caught:
        tf.Session(targets[0]).run(found)
    assert "tf.tables_initializer()" in caught.value.advice


def test_a_loop_that_writes_on_two_tasks_is_refused(targets):
    with on_worker():
        a, b = tf.Variable(0, name="a"), tf.Variable(0, name="b")
    loop = tf.while_loop(lambda i: i < 4, lambda i: i + a.assign_add(1) + b.assign_add(1), [0])
    with pytest.raises(tf.errors.UnimplementedError, match=r"needs a in /job:ps.* and b in /job:ps"):
        tf.Session(targets[0]).run(loop)


@pytest.mark.parametrize("sharded", [False, True])
def test_a_cluster_s_checkpoint_restores_there_and_in_one_process(targets, tmp_path, sharded):
    values = [normal(300, 200), normal(3)]
    with on_worker():
        variables = [tf.Variable(value) for value in values]
    saver = tf.train.Saver(sharded=sharded)
    path = saver.save(started(targets[0]), str(tmp_path / "model"))
    tf.Session.reset(targets[0])
    for sess in tf.Session(targets[1]), tf.Session(config=tf.ConfigProto(allow_soft_placement=True)):
        saver.restore(sess, path)
        for ours, expected in zip(sess.run(variables), values):
            np.testing.assert_array_equal(ours, expected)


def test_reset_ends_sessions_and_empties_only_the_containers_named(targets):
    with tf.device(PS0), tf.container("scratch"):
        lost = tf.Variable(1, name="lost")
    with tf.device(PS0):
        kept = tf.Variable(2, name="kept")
    before = started(targets[0])
    assert before.run(kept) == 2
    tf.Session.reset(targets[1], ["scratch"])
    with pytest.raises(tf.errors.AbortedError, match="not found"):
        before.run(kept)
    after = tf.Session(targets[0])
    assert after.run(kept) == 2
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value lost"):
        after.run(lost + 1)


def test_a_local_server_keeps_variables_between_sessions():
    target, value = tf.train.Server.create_local_server().target, tf.Variable(3, name="value")
    started(target).close()
    assert tf.Session(target).run(value) == 3
    with pytest.raises(tf.errors.FailedPreconditionError):
        tf.Session(target, config=tf.ConfigProto(isolate_session_state=True)).run(value)
    with tf.Graph().as_default(), pytest.raises(
        tf.errors.InvalidArgumentError, match="holds the variable value"
    ):
        tf.Session(target).run(tf.Variable(0.5, name="value").initializer)


def test_devices_are_those_of_the_tasks_that_the_filters_let_through(targets):
    sess = tf.Session(targets[1], config=tf.ConfigProto(device_filters=[PS1], device_count={"GPU": 0}))
    assert [device.name for device in sess.list_devices() if device.device_type == "CPU"] == [
        "/job:worker/replica:0/task:1/device:CPU:0",
        "/job:ps/replica:0/task:1/device:CPU:0",
    ]
    for device in "/job:ps/task:2", PS0 + "/gpu:9":
        with tf.Graph().as_default(), tf.device(device), pytest.raises(
            tf.errors.InvalidArgumentError, match="Cannot assign"
        ):
            tf.Session(targets[0]).run(tf.random_normal([]))


@pytest.mark.parametrize(
    ("arguments", "error", "phrase"),
    [
        ([{"a": ["localhost:0"], "b": ["localhost:0"]}], ValueError, "explicit `job_name`"),
        ([{"a": ["localhost:0", "localhost:0"]}], ValueError, "explicit `task_index`"),
        ([{"a": ["localhost:0"]}, "b", 0], tf.errors.InternalError, 'Job "b" was not defined'),
        ([{"a": ["localhost:0"]}, "a", 3], tf.errors.InvalidArgumentError, "Task 3 was not defined"),
        ([{"a": ["localhost"]}], tf.errors.InvalidArgumentError, "Could not parse port"),
        ([{"a": ["localhost:0"]}, "a", 0, "pigeon"], tf.errors.NotFoundError, "No server factory"),
        ([3], TypeError, "Could not convert"),
    ],
)
def test_a_wrong_server_is_refused_as_in_tensorflow(arguments, error, phrase):
    with pytest.raises(error, match=phrase):
        tf.train.Server(*arguments)


def test_a_port_in_use_and_a_target_without_its_scheme_are_named(targets):
    address = targets[0][len("grpc://") :]
    with pytest.raises(tf.errors.UnknownError, match=f"cannot listen on {address}"):
        tf.train.Server({"ps": [address]})
    with pytest.raises(tf.errors.NotFoundError, match="No session factory"):
        tf.Session(address)


def test_a_run_fills_and_drains_a_full_queue_on_another_task(targets):
    with tf.device(PS0):
        queue = tf.FIFOQueue(1, tf.int32, [()])
    fed = tf.placeholder(tf.int32, [])
    put, take = queue.enqueue(fed), queue.dequeue()
    with started(targets[0], operation_timeout_in_ms=20000) as sess:
        sess.run(put, {fed: 0})
        assert [sess.run([take, put], {fed: number})[0] for number in (1, 2)] == [0, 1]
