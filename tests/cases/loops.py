"""Monitored sessions, hooks, the Supervisor, and slim's loops."""

import os

from tests.cases._folders import events, folder_probe, saved
from tests.harness import Cases, raised

cases = Cases()
in_folder = folder_probe(cases)


def counter(tf, use_resource=False):
    with tf.variable_scope("", use_resource=use_resource):
        step = tf.train.get_or_create_global_step()
    tf.summary.scalar("constant", 1.0)
    # TensorFlow's hooks read the step in a race with the increment, which real work keeps them ahead of.
    with tf.control_dependencies([tf.random_uniform([300, 300]) @ tf.random_uniform([300, 300])]):
        return step, tf.assign_add(step, 1)


def tracing_hook(tf, calls, fetches=None):
    class Tracing(tf.train.SessionRunHook):
        def begin(self):
            calls.append(["begin", tf.get_default_graph().finalized])

        def after_create_session(self, session, coord):
            calls.append(["created", session.graph.finalized])

        def before_run(self, run_context):
            return tf.train.SessionRunArgs(fetches)

        def after_run(self, run_context, run_values):
            calls.append(["ran", run_values.results])

        def end(self, session):
            calls.append("end")

    return Tracing()


def train_twice(tf, folder, use_resource):
    _, increment = counter(tf, use_resource)
    steps = []
    for hook in (tf.train.StopAtStepHook(num_steps=7), tf.train.StopAtStepHook(last_step=10)):
        with tf.train.MonitoredTrainingSession(
            checkpoint_dir=folder,
            hooks=[hook],
            save_checkpoint_steps=3,
            save_summaries_steps=4,
            log_step_count_steps=2,
        ) as sess:
            while not sess.should_stop():
                steps.append(sess.run(increment))
    return steps, saved(folder), events(tf, folder)


@in_folder
def resumes(tf, folder):
    return train_twice(tf, folder, False)


@in_folder
def resumes_with_a_resource_step(tf, folder):
    return train_twice(tf, folder, True)


@cases.probe
def hook_calls(tf):
    calls, x = [], tf.placeholder(tf.int32, [])
    hooks = [
        tracing_hook(tf, calls, {"x": x + 1}),
        tracing_hook(tf, calls),
        tf.train.FeedFnHook(lambda: {x: 2}),
    ]
    final = tf.train.FinalOpsHook(x * 3, {x: 5})
    with tf.train.MonitoredSession(hooks=hooks + [final]) as sess:
        calls.append(sess.run({"a": [x]}))
        calls.append(raised(sess.run, x, {x: 1}))
        calls.append(sess.run_step_fn(lambda step_context: step_context.session.run(x, {x: 9})))
        calls.append(type(sess._sess._sess._sess._sess).__name__)
        raise tf.errors.OutOfRangeError(None, None, "the input has ended")
    return (
        list(calls),
        final.final_ops_values,
        sess.should_stop(),
        raised(sess.close),
        tf.get_default_graph().finalized,
    )


@cases.probe
def an_error_skips_the_end_of_hooks(tf):
    calls = []

    def diverge():
        loss = tf.constant(float("nan"))
        with tf.train.SingularMonitoredSession(
            [tracing_hook(tf, calls), tf.train.NanTensorHook(loss)]
        ) as sess:
            sess.run(loss)

    return raised(diverge), calls


@in_folder
def recovers_from_the_checkpoint(tf, folder):
    _, increment = counter(tf)
    failures = {3: tf.errors.UnavailableError, 5: tf.errors.AbortedError}

    class Failing(tf.train.SessionRunHook):
        def before_run(self, run_context):
            error = failures.pop(len(steps), None)
            if error:
                raise error(None, None, "a task was lost")

    steps = []
    with tf.train.MonitoredTrainingSession(
        checkpoint_dir=folder, hooks=[Failing()], save_checkpoint_steps=2
    ) as sess:
        while len(steps) < 7:
            steps.append(sess.run(increment))
    return steps


@in_folder
def a_listener_stops_training(tf, folder):
    _, increment = counter(tf)
    seen = []

    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, global_step_value):
            seen.append(int(global_step_value))
            return global_step_value >= 4

    hook = tf.train.CheckpointSaverHook(folder, save_steps=2, listeners=[Listener()])
    with tf.train.MonitoredSession(hooks=[hook]) as sess:
        while not sess.should_stop():
            sess.run(increment)
    return seen


@cases.probe
def logged_tensors(tf):
    _, increment = counter(tf)
    seen = []
    tensors = {"step": increment, "named": tf.constant(2.5, name="rate").op.name}
    hook = tf.train.LoggingTensorHook(
        tensors, 3, at_end=True, formatter=lambda values: seen.append(values) or ""
    )
    with tf.train.MonitoredSession(hooks=[hook]) as sess:
        for _ in range(7):
            sess.run(increment)
    return seen


@cases.probe
def input_threads(tf):
    item = tf.train.input_producer([1, 2, 3], num_epochs=2, shuffle=False).dequeue()
    items = []
    with tf.train.MonitoredSession() as sess:
        while not sess.should_stop():
            items.append(sess.run(item))
    return items


@cases.probe
def mistakes(tf):
    value = tf.Variable(1.0)
    unready = tf.train.ChiefSessionCreator(tf.train.Scaffold(init_op=tf.no_op()))
    manager = tf.train.SessionManager(ready_op=tf.report_uninitialized_variables(), recovery_wait_secs=0.01)
    return [
        raised(tf.train.MonitoredSession, hooks=[tf.train.StopAtStepHook(1)]),
        raised(tf.train.StopAtStepHook),
        raised(tf.train.LoggingTensorHook, [value]),
        raised(tf.train.SummarySaverHook, 1),
        raised(manager.wait_for_session, "", max_wait_secs=0.02),
        raised(manager.prepare_session, ""),
        raised(tf.train.MonitoredSession, unready),
        raised(tf.train.Supervisor, is_chief=False),
    ]


@in_folder
def supervisor(tf, folder):
    step, increment = counter(tf)
    initialized, steps, written = [], [], []
    for _ in range(2):
        manager = tf.train.Supervisor(
            logdir=folder, init_fn=initialized.append, save_model_secs=0, save_summaries_secs=0
        )
        with manager.managed_session() as sess:
            steps.append(sess.run(increment))
            manager.summary_computed(sess, sess.run(manager.summary_op))
            manager.saver.save(sess, manager.save_path, step)
            raise tf.errors.OutOfRangeError(None, None, "the input has ended")
        written.append(events(tf, folder))
    in_thread = raised(tf.train.basic_train_loop, manager, lambda sess: manager.loop(1, lambda: 1 / 0).join())
    return steps, len(initialized), saved(folder), written[0], raised(tf.constant, 1), in_thread


@in_folder
def slim_trains_and_evaluates(tf, folder):
    slim = tf.contrib.slim

    def loss():
        return tf.square(tf.get_variable("w", initializer=0.0) - 2)

    seen = []
    for last in (3, 5):
        with tf.Graph().as_default():
            train_op = slim.learning.create_train_op(loss(), tf.train.GradientDescentOptimizer(0.1))
            seen.append(slim.learning.train(train_op, folder, number_of_steps=last))
    with tf.Graph().as_default():
        train_op = tf.contrib.training.create_train_op(loss(), tf.train.GradientDescentOptimizer(0.1))
        seen.append(tf.contrib.training.train(train_op, folder, hooks=[tf.train.StopAtStepHook(2)]))
    logdir = os.path.join(folder, "eval")
    for evaluate, source, options in [
        (slim.evaluation.evaluate_once, tf.train.latest_checkpoint(folder), {}),
        (slim.evaluation.evaluation_loop, folder, {"max_number_of_evaluations": 1}),
    ]:
        with tf.Graph().as_default():
            value, update = slim.metrics.streaming_mean(loss())
            tf.summary.scalar("mean", value)
            final = [value, tf.local_variables()[1]]
            seen.append(evaluate("", source, logdir, 3, eval_op=update, final_op=final, **options))
    return seen, events(tf, logdir)


@cases.probe(compiled=False)
def training_stops_by_the_step_that_a_hook_has_set(tf):
    class Counting(tf.train.SessionRunHook):
        runs = 0

        def after_run(self, run_context, run_values):
            self.runs += 1
            step.load(self.runs, run_context.session)

    step, counting = tf.train.get_or_create_global_step(), Counting()
    leap = step.assign_add(3)
    with tf.train.MonitoredSession(hooks=[counting, tf.train.StopAtStepHook(last_step=6)]) as sess:
        while not sess.should_stop():
            sess.run(leap)
    return counting.runs
