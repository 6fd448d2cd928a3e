"""Steps per second of one parameter server and two workers on loopback.

It runs on TensorFlow 1.15 (`python benchmarks/parameter_server.py`) and on Stillflow
(`stillflow run benchmarks/parameter_server.py`). TensorFlow's tasks listen on every interface.
"""

import argparse
import contextlib
import multiprocessing
import socket
import time

import numpy as np
import tensorflow as tf

BATCH = 100


def classifier_loss(x, labels, widths):
    for width in widths:
        x = tf.layers.dense(x, width, tf.nn.relu)
    return tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(x, 10))


def perceptron(rng, labels, widths):
    x = tf.placeholder(tf.float32, [BATCH, 784])
    return classifier_loss(x, labels, widths), {x: rng.rand(BATCH, 784).astype("float32")}


def embedding(rng, labels):
    ids = tf.placeholder(tf.int32, [BATCH, 10])
    rows = tf.nn.embedding_lookup(tf.get_variable("table", [500000, 64]), ids)
    loss = classifier_loss(tf.reshape(rows, [BATCH, 640]), labels, [64])
    return loss, {ids: rng.randint(500000, size=[BATCH, 10], dtype="int32")}


# Each is a model, its optimizer, and whether the workers are synchronous.
WORKLOADS = {
    "softmax": (lambda *given: perceptron(*given, []), tf.train.GradientDescentOptimizer, False),
    "mlp": (lambda *given: perceptron(*given, [512, 512]), tf.train.AdamOptimizer, False),
    "mlp-sync": (lambda *given: perceptron(*given, [512, 512]), tf.train.AdamOptimizer, True),
    "embedding": (embedding, tf.train.AdagradOptimizer, False),
}


def serve(cluster):
    tf.train.Server(cluster, "ps", 0).join()


def work(cluster, number, name, ready, reached):
    tf.logging.set_verbosity(tf.logging.ERROR)
    model, kind, is_synchronous = WORKLOADS[name]
    server, rng = tf.train.Server(cluster, "worker", number), np.random.RandomState(number)
    with tf.device(tf.train.replica_device_setter(1, worker_device=f"/job:worker/task:{number}")):
        step, labels = tf.train.get_or_create_global_step(), tf.placeholder(tf.int32, [BATCH])
        loss, feeds = model(rng, labels)
        optimizer = tf.train.SyncReplicasOptimizer(kind(1e-4), 2) if is_synchronous else kind(1e-4)
        train = optimizer.minimize(loss, step)
    feeds[labels] = rng.randint(10, size=BATCH, dtype="int32")
    hooks = [optimizer.make_session_run_hook(not number, 0)] if is_synchronous else []
    sess = tf.train.MonitoredTrainingSession(server.target, not number, hooks=hooks)
    ready.wait()
    while True:
        reached.value = sess.run([train, step], feeds)[1]


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def steps_per_second(name, warm_up, seconds):
    spawn = multiprocessing.get_context("spawn")
    server, *workers = free_addresses(3)
    cluster, ready, reached = {"ps": [server], "worker": workers}, spawn.Barrier(3), spawn.RawValue("q")
    tasks = [spawn.Process(target=serve, args=(cluster,))]
    tasks += [spawn.Process(target=work, args=(cluster, n, name, ready, reached)) for n in range(2)]
    try:
        for task in tasks:
            task.start()
        ready.wait(300)
        while reached.value < warm_up:
            assert all(task.is_alive() for task in tasks), "A task has failed."
            time.sleep(0.1)
        first = reached.value
        time.sleep(seconds)
        return (reached.value - first) / seconds
    finally:
        for task in tasks:
            task.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--warm-up", type=int, default=400, help="steps, in which Stillflow compiles")
    arguments = parser.parse_args()
    for workload in arguments.workloads or WORKLOADS:
        rate = steps_per_second(workload, arguments.warm_up, arguments.seconds)
        print(f"{workload}: {rate:.0f} steps/s", flush=True)
