"""What the recorded cases cannot show: killed jobs, threads, messages, and where we differ from 1.15."""

import json
import signal

import numpy as np
import pandas
import pytest
from google.protobuf import text_format

import stillflow as tf
from tests import programs
from tests.cases.loop_records import counting_estimator

JOB = """
    import os, signal, sys
    import tensorflow as tf

    def model_fn(features, mode):
        total = tf.get_variable("total", initializer=0.0)
        step = tf.group(tf.assign_add(total, features), tf.assign_add(tf.train.get_global_step(), 1))
        return tf.estimator.EstimatorSpec(mode, loss=total + 0, train_op=step)

    class Kill(tf.train.SessionRunHook):
        runs = 0

        def before_run(self, run_context):
            self.runs += 1
            if self.runs == int(sys.argv[1]):
                os.kill(os.getpid(), signal.SIGKILL)

    kill = Kill()
    model = tf.estimator.Estimator(model_fn, "model", tf.estimator.RunConfig(save_checkpoints_steps=4))
    model.train(lambda: tf.constant(2.0), [kill], max_steps=12)
    print(kill.runs, model.get_variable_value("total"))
"""


def test_a_killed_job_resumes_from_its_last_checkpoint(tmp_path):
    assert programs.launch(tmp_path, JOB, 11).returncode == -signal.SIGKILL
    assert programs.output(programs.launch(tmp_path, JOB, 0)) == ["4 24.0"]


def test_the_supervisor_saves_and_summarizes_from_its_threads(tmp_path):
    tf.train.get_or_create_global_step()
    tf.summary.scalar("constant", 1.0)
    supervisor = tf.train.Supervisor(logdir=tmp_path, save_summaries_secs=0.01)
    wanted = {"constant", "global_step/sec"}

    def tags():
        (path,) = tmp_path.glob("events.*")
        return {value.tag for event in tf.train.summary_iterator(path) for value in event.summary.value}

    with supervisor.managed_session():
        while tags() != wanted or not tf.train.latest_checkpoint(tmp_path):
            assert not supervisor.coord.wait_for_stop(0.01)
    assert tf.train.latest_checkpoint(tmp_path) == str(tmp_path / "model.ckpt-0")


def test_the_error_of_an_input_thread_is_the_one_raised():
    queue = tf.FIFOQueue(1, tf.float32)
    tf.train.add_queue_runner(
        tf.train.QueueRunner(queue, [queue.enqueue(tf.check_numerics(np.nan, "bad row"))])
    )
    item = queue.dequeue()
    with pytest.raises(tf.errors.InvalidArgumentError, match="bad row"), tf.train.MonitoredSession() as sess:
        sess.run(item)


def test_a_hook_can_set_a_timeout():
    class Impatient(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs(None, options=tf.RunOptions(timeout_in_ms=10))

    never = tf.FIFOQueue(1, tf.float32).dequeue()
    with tf.train.MonitoredSession(hooks=[Impatient()]) as sess, pytest.raises(
        tf.errors.DeadlineExceededError
    ):
        sess.run(never)


def test_the_profiler_writes_the_trace_of_a_step(tmp_path):
    increment = tf.assign_add(tf.train.get_or_create_global_step(), 1)
    with tf.train.MonitoredSession(hooks=[tf.train.ProfilerHook(2, output_dir=tmp_path)]) as sess:
        for _ in range(3):
            sess.run(increment)
    assert [path.name for path in tmp_path.glob("*.json")] == ["timeline-2.json"]
    events = json.loads((tmp_path / "timeline-2.json").read_text())["traceEvents"]
    assert "AssignAdd" in [event["name"] for event in events]


def test_shuffled_arrays_keep_rows_together_and_follow_the_seed():
    def first_batch():
        with tf.Graph().as_default(), tf.Session() as sess:
            tf.set_random_seed(1)
            return sess.run(
                tf.estimator.inputs.numpy_input_fn(np.arange(20), -np.arange(20), 20, shuffle=True)()
            )

    x, y = first_batch()
    assert sorted(x) == list(range(20)) != list(x)
    assert list(x) == list(-y) == list(first_batch()[0])


def test_pandas_input():

    frame = pandas.DataFrame({"age": [1.5, 2.5], "city": ["Köln", "Lyon"]})
    features, labels = tf.Session().run(
        tf.estimator.inputs.pandas_input_fn(frame, frame.age > 2, shuffle=False)()
    )
    assert (list(features["city"]), list(labels)) == (["Köln".encode(), b"Lyon"], [False, True])


def constant_model(features, mode):
    loss = tf.get_variable("w", initializer=1.0) * 1
    return tf.estimator.EstimatorSpec(mode, loss[None], loss, tf.assign_add(tf.train.get_global_step(), 1))


def no_input():
    return {}


def receive():
    return tf.estimator.export.ServingInputReceiver(*[tf.placeholder(tf.float32)] * 2)


def test_predicting_leaves_the_default_graph_alone(tmp_path, graph):
    predictions = tf.estimator.Estimator(constant_model, tmp_path).predict(lambda: tf.constant(0.0))
    assert next(predictions) == 1
    assert tf.get_default_graph() is graph


def test_the_best_exporter_remembers_earlier_jobs(tmp_path):
    model = tf.estimator.Estimator(constant_model, tmp_path).train(no_input, steps=1)
    first = model.evaluate(no_input, 1)

    def exports(results):
        exporter = tf.estimator.BestExporter(serving_input_receiver_fn=receive)
        return bool(exporter.export(model, str(tmp_path / "best"), model.latest_checkpoint(), results, False))

    assert exports(first)
    assert [exports({"loss": loss, "global_step": 2}) for loss in (2.0, 0.5)] == [False, True]


def test_a_failed_export_leaves_nothing_behind(tmp_path):
    model = tf.estimator.Estimator(constant_model, tmp_path).train(no_input, steps=1)
    with pytest.raises(tf.errors.NotFoundError):
        model.export_saved_model(tmp_path / "export", receive, {"notes": tmp_path / "missing"})
    assert not list((tmp_path / "export").iterdir())


def test_the_evaluator_task_follows_the_chief(tmp_path, monkeypatch):
    def run(kind):
        task = {"cluster": {"chief": ["localhost:0"]}, "task": {"type": kind, "index": 0}}
        monkeypatch.setenv("TF_CONFIG", json.dumps(task))
        model = tf.estimator.Estimator(constant_model, tmp_path)
        evaluation = tf.estimator.EvalSpec(no_input, 1, start_delay_secs=0)
        tf.estimator.train_and_evaluate(model, tf.estimator.TrainSpec(no_input, 2), evaluation)
        return tf.contrib.estimator.read_eval_metrics(model.eval_dir())

    assert (run("chief"), run("evaluator")) == ({}, {2: {"loss": 1.0}})


def test_a_real_tpu_is_refused():
    with pytest.raises(NotImplementedError, match="use_tpu=False"):
        tf.contrib.tpu.TPUEstimator(constant_model, config=tf.contrib.tpu.RunConfig())
    with pytest.raises(NotImplementedError, match="TPU"):
        tf.contrib.cluster_resolver.TPUClusterResolver("name")


def test_early_stopping_goes_on_from_a_checkpoint_without_its_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator = counting_estimator(tf).train(lambda: 0, steps=2)
    estimator.train(lambda: 0, [tf.estimator.experimental.make_early_stopping_hook(estimator, lambda: True)])
    assert estimator.get_variable_value("global_step") == 3


@pytest.mark.parametrize("size", [1, 100_000])
def test_the_recorded_graph_reads_back_whatever_its_constants_weigh(tmp_path, size):
    data = tf.constant(np.arange(size, dtype=np.float32), name="data")
    with tf.train.Supervisor(logdir=str(tmp_path)).managed_session(start_standard_services=False):
        read = text_format.Parse((tmp_path / "graph.pbtxt").read_text(), tf.GraphDef())
    assert read.node[0].attr["value"] == data.op.node_def.attr["value"]
