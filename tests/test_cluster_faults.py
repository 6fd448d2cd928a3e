"""Tasks in processes of their own, on loopback: they are killed, started again, and asked for credentials."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import stillflow as tf
from stillflow.api.train.server import free_addresses
from stillflow.runtime.cluster import actor, link, trust
from tests.programs import STILLFLOW, environment, execute, write

TASK = """
    import json, sys
    import tensorflow as tf

    # Any use of an address that the cluster does not list, even to look up a route, ends the task.
    def watch(event, arguments):
        if event in ("socket.connect", "socket.bind", "socket.sendto") and arguments[1][0] != "127.0.0.1":
            raise SystemExit(f"{event} {arguments[1]}")

    sys.addaudithook(watch)
    cluster, job, number = json.loads(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    server = tf.train.Server(cluster, job, number)
    print("serving", flush=True)
    if job == "ps":
        server.join()
    with tf.device("/job:ps"):
        step = tf.train.get_or_create_global_step().assign_add(1)
        token = tf.FIFOQueue(9, tf.int32, shared_name="tokens").dequeue()
    with tf.train.MonitoredTrainingSession(server.target, is_chief=False) as sess:
        while True:
            print(sess.run(step), flush=True)
            sess.run(token)
"""


@pytest.fixture
def start(tmp_path):
    """Starts a program, and kills it when the test ends."""
    write(tmp_path / "task.py", TASK)
    started = []

    def run(*arguments, **variables):
        command = [*STILLFLOW, "run", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=environment(**variables), text=True, **pipes)
        )
        return started[-1]

    yield run
    for process in started:
        kill(process)


def kill(process):
    """Gives what it had written to stderr."""
    process.kill()
    return None if process.stderr.closed else process.communicate()[1]


def new_cluster(workers):
    first, *others = free_addresses(1 + workers)
    return {"ps": [first], "worker": others}


def start_task(start, cluster, job, number=0, *flags):
    process = start(*flags, "task.py", json.dumps(cluster), job, number)
    assert process.stdout.readline() == "serving\n"
    return process


def test_a_killed_worker_takes_nothing_with_it_and_rejoins(start):
    cluster = new_cluster(2)
    worker = start_task(start, cluster, "worker", 1)  # before there is anyone to talk to
    chief = tf.train.Server(cluster, "worker", 0)
    tf.train.Server(cluster, "ps")
    with tf.device("/job:ps"):
        step = tf.train.get_or_create_global_step()
        tokens = tf.FIFOQueue(9, tf.int32, shared_name="tokens")
    sess = tf.Session(chief.target)
    sess.run(step.initializer)
    assert worker.stdout.readline() == "1\n"
    sess.run(tokens.enqueue(0))
    assert worker.stdout.readline() == "2\n"
    assert kill(worker) == ""

    worker = start_task(start, cluster, "worker", 1)
    assert worker.stdout.readline() == "3\n"
    sess.run(tokens.enqueue(0))  # the dead worker was first in line for this
    assert worker.stdout.readline() == "4\n"


def test_training_recovers_from_the_checkpoint_when_a_killed_server_is_back(start, tmp_path):
    cluster = new_cluster(1)
    server = start_task(start, cluster, "ps")
    target = tf.train.Server(cluster, "worker").target
    with tf.device(tf.train.replica_device_setter(cluster=cluster)):
        step = tf.train.get_or_create_global_step()
        weight = tf.Variable(0.0)
        train = tf.train.GradientDescentOptimizer(1.0).minimize(-weight, step)
    plain = tf.Session(target)
    with tf.train.MonitoredTrainingSession(
        target, checkpoint_dir=str(tmp_path), save_checkpoint_steps=3
    ) as sess:
        for _ in range(5):
            sess.run(train)
        assert plain.run(weight) == 5
        saved = tf.train.load_variable(str(tmp_path), "global_step")
        connections = psutil.Process(server.pid).net_connections()
        listening = [f"localhost:{x.laddr.port}" for x in connections if x.status == psutil.CONN_LISTEN]
        assert (listening, {x.laddr.ip for x in connections}) == (cluster["ps"], {"127.0.0.1"})
        assert kill(server) == ""
        with pytest.raises(tf.errors.UnavailableError, match="/job:ps/replica:0/task:0 at localhost"):
            plain.run(weight)

        with ThreadPoolExecutor() as threads:
            threads.submit(start_task, start, cluster, "ps")
            assert sess.run([train, weight, step])[1:] == [saved + 1, saved + 1]
        assert 0 < saved < 5


def test_a_task_answers_while_a_stage_is_busy(monkeypatch):
    (worker,), _ = tf.test.create_local_cluster(1, 1)
    with tf.device("/job:ps"):
        count = tf.Variable(0)
        step = count.assign_add(1)
    sess = tf.Session(worker.target)
    sess.run(count.initializer)
    sess.run(step)
    entered, released, answer = threading.Event(), threading.Event(), actor._Visitor.answer

    def slow(*arguments):
        entered.set()
        assert released.wait(60), "The stage kept the task from answering."
        return answer(*arguments)

    monkeypatch.setattr(actor._Visitor, "answer", slow)
    with ThreadPoolExecutor() as threads:
        result = threads.submit(sess.run, step)
        entered.wait()
        assert any("/job:ps" in device.name for device in tf.Session(worker.target).list_devices())
        released.set()
        assert result.result() == 2


def test_a_stopped_task_is_waited_for_and_at_last_given_up(start, monkeypatch):
    cluster, reminders = new_cluster(1), threading.Semaphore(0)
    server = psutil.Process(start_task(start, cluster, "ps").pid)
    monkeypatch.setattr(link, "_PULSE_SECONDS", 0.01)
    monkeypatch.setattr(link, "_REMINDER_SECONDS", 0.1)
    monkeypatch.setattr(link, "_MOST_SILENCES", 1000)
    monkeypatch.setattr(link.Link, "_remind", lambda *_: reminders.release())
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 500
        monkeypatch.setattr("distributed.comm.tcp.set_tcp_timeout", lambda x: x.socket.setsockopt(*option))
    x, ones = tf.placeholder(tf.int32), np.ones(1 << 22, "int32")  # more than the sockets' buffers hold
    total = tf.reduce_sum(x)
    with ThreadPoolExecutor() as threads:
        sess = tf.Session("grpc://" + cluster["ps"][0])
        assert sess.run(total, {x: 1}) == 1
        server.suspend()
        result = threads.submit(sess.run, total, {x: ones})
        for _ in range(20):
            assert reminders.acquire(timeout=60)
        server.resume()
        assert result.result() == ones.size

    monkeypatch.setattr(link, "_MOST_SILENCES", 2)
    server.suspend()
    with pytest.raises(tf.errors.UnavailableError, match="is stopped"):
        sess.run(total, {x: 1})


def test_only_a_peer_with_the_same_credentials_is_served(start, tmp_path, monkeypatch):
    made = execute([*STILLFLOW, "credentials", "cluster.pem"], tmp_path)
    assert "stillflow run --credentials cluster.pem" in made.stdout
    assert sys.platform == "win32" or (tmp_path / "cluster.pem").stat().st_mode & 0o077 == 0
    with pytest.raises(FileExistsError):
        trust.write_credentials(tmp_path / "cluster.pem")
    trust.write_credentials(tmp_path / "other.pem")
    cluster = new_cluster(1)
    start_task(start, cluster, "ps", 0, "--credentials", "cluster.pem")
    target, total = f"grpc://{cluster['ps'][0]}", tf.Variable(1).initialized_value() + 1

    for credentials in "", tmp_path / "other.pem", tmp_path / "task.py":
        monkeypatch.setenv(trust.CREDENTIALS, str(credentials))
        with pytest.raises(tf.errors.UnauthenticatedError, match="credentials"):
            tf.Session(target).run(total)
    monkeypatch.setenv(trust.CREDENTIALS, str(tmp_path / "cluster.pem"))
    assert tf.Session(target).run(total) == 2


def test_beyond_loopback_a_task_needs_credentials_or_a_trusted_network(tmp_path, monkeypatch):
    address = "192.0.2.1:2222"  # reserved for documentation
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("It must not listen."))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It must not connect."))
    with pytest.raises(tf.errors.FailedPreconditionError, match="stillflow credentials"):
        tf.train.Server({"ps": [address]})
    with pytest.raises(tf.errors.FailedPreconditionError, match="--trusted-network"):
        tf.Session(f"grpc://{address}").run(tf.constant(1))
    monkeypatch.setenv(trust.TRUSTED_NETWORK, "1")
    assert trust.endpoint(address).uri == f"tcp://{address}"
    trust.write_credentials(tmp_path / "cluster.pem")
    monkeypatch.setenv(trust.CREDENTIALS, str(tmp_path / "cluster.pem"))
    assert trust.endpoint(address).uri == f"tls://{address}"


def test_an_estimator_takes_its_part_from_tf_config(start, tmp_path):
    write(
        tmp_path / "estimate.py",
        """
        import numpy as np
        import tensorflow as tf

        def examples():
            x = np.linspace(-1, 1, 8, dtype="float32")
            return tf.data.Dataset.from_tensors(({"x": x}, 2 * x)).repeat()

        model = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")], "model")
        specs = tf.estimator.TrainSpec(examples, 40), tf.estimator.EvalSpec(examples)
        tf.estimator.train_and_evaluate(model, *specs)
        """,
    )
    cluster = dict(zip(["ps", "chief"], zip(free_addresses(2))))
    configs = [json.dumps({"cluster": cluster, "task": {"type": job, "index": 0}}) for job in cluster]
    _, chief = (start("estimate.py", TF_CONFIG=config) for config in configs)
    assert (chief.communicate()[1], chief.returncode) == ("", 0)
    assert tf.train.load_variable(str(tmp_path / "model"), "global_step") == 40
    weight = tf.train.load_variable(str(tmp_path / "model"), "linear/linear_model/x/weights")
    assert weight.item() == pytest.approx(2, abs=0.5)
