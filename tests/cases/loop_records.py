"""What hooks, supervisors and savers leave in their folders, and when."""

import os

from tests.cases._pipelines import in_scratch_folder
from tests.harness import Cases, private_module, raised

cases = Cases()


@cases.probe
def an_evaluation_counts_by_its_step(tf):
    training, runs = tf.contrib.training, tf.contrib.framework.local_variable(0)
    tf.train.get_or_create_global_step()
    batches = [runs.assign_add(1), training.get_or_create_eval_step().assign_add(3)]
    hooks = [training.StopAfterNEvalsHook(12)]
    return training.evaluate_once(None, eval_ops=batches, final_ops=tf.identity(runs), hooks=hooks)


@cases.probe
def the_steps_that_are_traced(tf):
    step = tf.assign_add(tf.train.get_or_create_global_step(), 1)
    with in_scratch_folder():
        hook = tf.train.ProfilerHook(save_steps=1000, output_dir=os.getcwd())
        with tf.train.SingularMonitoredSession([hook]) as sess:
            for _ in range(1500):
                sess.run(step)
        tf.summary.FileWriterCache.clear()
        return tf.gfile.Glob("./timeline*")


@cases.probe
def a_supervisor_records_its_graph_once(tf):
    tf.Variable(1.0)
    with in_scratch_folder():
        supervisor = tf.train.Supervisor(logdir="logs")
        for _ in range(2):
            with supervisor.managed_session(start_standard_services=False, close_summary_writer=False):
                pass
        supervisor.summary_writer.close()
        (events,) = tf.gfile.Glob("logs/events*")
        return [event.WhichOneof("what") for event in tf.train.summary_iterator(events)]


@cases.probe
def savers_in_meta_graphs(tf):
    bare = tf.train.export_meta_graph()
    with tf.name_scope("first"):
        weight = tf.Variable(1.0)
    with tf.name_scope("second"):
        tf.square(weight)
    savers = [tf.train.Saver(name=name) for name in ("one", "two")]
    for saver in savers:
        tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
    kept = savers[1].export_meta_graph(clear_extraneous_savers=True).collection_def["savers"]
    export = private_module(tf, "python.framework.meta_graph").export_scoped_meta_graph
    return (
        [tf.train.SaverDef.FromString(each).restore_op_name for each in kept.bytes_list.value],
        "unbound_inputs" in export(export_scope="second", unbound_inputs_col_name=None)[0].collection_def,
        tf.train.import_meta_graph(bare, import_scope="third") is None,
    )


@cases.probe
def saving_below_a_file(tf):
    weight = tf.Variable(1.0)
    with in_scratch_folder(), tf.Session() as sess:
        open("file", "w").close()
        sess.run(weight.initializer)
        return raised(tf.train.Saver().save, sess, "file/m")


def counting_estimator(tf):
    def model(features, mode):
        return tf.estimator.EstimatorSpec(mode, None, tf.ones([]), tf.train.get_global_step().assign_add(1))

    return tf.estimator.Estimator(model, os.path.abspath("model"))


@cases.probe
def early_stopping_saves_its_flag(tf):
    with in_scratch_folder():
        estimator = counting_estimator(tf)
        hook = tf.estimator.experimental.make_early_stopping_hook(estimator, lambda: False)
        for _ in range(2):
            estimator.train(lambda: 0, [hook], steps=2)
        tf.summary.FileWriterCache.clear()
        return {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}
