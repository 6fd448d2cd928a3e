"""Estimators: custom, canned and TPU-style, with their inputs, exports and cluster settings."""

import contextlib
import json
import os
import pathlib

import numpy as np

from tests.cases._folders import events, folder_probe, saved
from tests.harness import Cases, normal, raised

cases = Cases()
in_folder = folder_probe(cases)
X = normal(10, 2)
Y = X @ np.float32([[2], [-1]])
COLUMNS = {"size": X, "kind": np.array(list("abcabcabca")), "weight": np.float32([1, 2] * 5)}


def batches(tf, x=None, y=Y, **options):
    return tf.estimator.inputs.numpy_input_fn(x or {"x": X}, y, 4, shuffle=False, **options)


def regression(tf):
    def model_fn(features, labels, mode, params):
        guess = features["x"] @ tf.get_variable("w", [2, 1], initializer=tf.zeros_initializer())
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, {"guess": guess, "x": features["x"]})
        loss = tf.losses.mean_squared_error(labels, guess)
        step = tf.train.GradientDescentOptimizer(params.get("rate", 0.1)).minimize(
            loss, tf.train.get_global_step()
        )
        metrics = {"error": tf.metrics.mean_absolute_error(labels, guess)}
        return tf.estimator.EstimatorSpec(mode, guess, loss, step, metrics)

    return model_fn


def raw_receiver(tf):
    return tf.estimator.export.build_raw_serving_input_receiver_fn(
        {"x": tf.placeholder(tf.float32, [1, 2], "x")}
    )


def signatures(tf, export):
    with tf.Session(graph=tf.Graph()) as sess:
        found = tf.saved_model.loader.load(sess, ["serve"], export).signature_def
    return {key: [each.method_name, sorted(each.inputs), sorted(each.outputs)] for key, each in found.items()}


@in_folder
def custom(tf, folder):
    config = tf.estimator.RunConfig(
        save_checkpoints_steps=2, keep_checkpoint_max=2, log_step_count_steps=None
    )
    model = tf.estimator.Estimator(regression(tf), folder, config, {"rate": 0.2})
    untrained = model.evaluate(batches(tf), steps=1), raised(model.get_variable_names)
    model.train(batches(tf)).train(batches(tf, num_epochs=None), steps=2)
    model.train(batches(tf), max_steps=4).train(batches(tf), max_steps=6)
    export = model.export_saved_model(os.path.join(folder, "export"), raw_receiver(tf))
    return {
        "untrained": untrained,
        "weights": {name: model.get_variable_value(name) for name in model.get_variable_names()},
        "evaluated": model.evaluate(batches(tf), name="test"),
        "examples": list(model.predict(batches(tf), predict_keys=["guess"]))[-1],
        "batches": list(model.predict(batches(tf), yield_single_examples=False))[-1],
        "files": saved(folder),
        "events": [events(tf, folder)["loss"], events(tf, model.eval_dir("test"))],
        "signatures": signatures(tf, export),
        "served": tf.contrib.predictor.from_saved_model(export)({"x": X[:1]}),
        "live": tf.contrib.predictor.from_estimator(model, raw_receiver(tf))({"x": X[:1]}),
    }


@in_folder
def trains_and_evaluates(tf, folder):
    def dataset():
        return tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).batch(5).repeat()

    model = tf.estimator.Estimator(regression(tf), folder, tf.estimator.RunConfig(save_checkpoints_steps=3))
    model = tf.estimator.add_metrics(model, lambda labels: {"mean": tf.metrics.mean(labels)})
    exporters = [
        tf.estimator.LatestExporter("latest", raw_receiver(tf), exports_to_keep=1),
        tf.estimator.FinalExporter("final", raw_receiver(tf)),
    ]
    evaluation = tf.estimator.EvalSpec(dataset, 2, exporters=exporters, throttle_secs=0)
    results, exports = tf.estimator.train_and_evaluate(model, tf.estimator.TrainSpec(dataset, 5), evaluation)
    kept = [len(os.listdir(os.path.dirname(export))) for export in exports]
    return results, kept, events(tf, model.eval_dir())


@in_folder
def stops_early(tf, folder):
    model = tf.estimator.Estimator(regression(tf), folder, tf.estimator.RunConfig(save_checkpoints_steps=2))
    stop = tf.estimator.experimental.stop_if_lower_hook(
        model, "loss", 1.0, run_every_secs=None, run_every_steps=1
    )
    training = tf.estimator.TrainSpec(batches(tf, num_epochs=None), 50, [stop])
    results, _ = tf.estimator.train_and_evaluate(
        model, training, tf.estimator.EvalSpec(batches(tf), throttle_secs=0)
    )
    # TensorFlow takes a step or two to pass the signal on.
    return bool(results["loss"] < 1), bool(results["global_step"] < 20)


@in_folder
def tpu_style(tf, folder):
    tpu, seen = tf.contrib.tpu, []

    def input_fn(params):
        return tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).batch(params["batch_size"])

    def model_fn(features, labels, mode, params):
        seen.append([params.get("batch_size"), params["use_tpu"]])
        spec = regression(tf)(features, labels, mode, params)
        metrics = None if labels is None else (lambda y: {"mean": tf.metrics.mean(y)}, [labels])
        return tpu.TPUEstimatorSpec(
            mode, spec.predictions, spec.loss, spec.train_op, metrics, scaffold_fn=tf.train.Scaffold
        )

    config = tpu.RunConfig(
        tpu.TPUConfig(100, per_host_input_for_training=tpu.InputPipelineConfig.PER_HOST_V2), model_dir=folder
    )
    model = tpu.TPUEstimator(model_fn, None, config, None, False, 2, 5, 10).train(input_fn, max_steps=3)
    return model.evaluate(input_fn), next(model.predict(input_fn)), seen


def canned(name, labels, build):
    """Trains from weights that are set by name, since random ones differ."""

    def probe(tf, folder):
        columns = tf.feature_column
        size, kind = (
            columns.numeric_column("size", [2]),
            columns.categorical_column_with_hash_bucket("kind", 5),
        )

        class SetWeights(tf.train.SessionRunHook):
            def after_create_session(self, session, coord):
                for variable in tf.trainable_variables():
                    variable.load(normal(*variable.shape.as_list()) / 2, session)

        model = build(tf.estimator, [size, kind], [size, columns.embedding_column(kind, 2)], model_dir=folder)
        input_fn = batches(tf, COLUMNS, labels)
        model.train(input_fn, [SetWeights()])
        spec = columns.make_parse_example_spec([size, kind])
        export = model.export_saved_model(
            folder, tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
        )
        tags = sorted(tag for tag in events(tf, folder) if "enqueue_input" not in tag)
        return (
            model.get_variable_names(),
            model.evaluate(input_fn),
            next(model.predict(input_fn)),
            tags,
            signatures(tf, export),
        )

    in_folder(probe, name, compiled=False)


BINARY, NAMES = (Y[:, 0] > 0).astype("int64"), np.array(list("xyzzyxxyzz"))
canned(
    "linear_classifier",
    BINARY,
    lambda e, wide, deep, **kw: e.LinearClassifier(wide, weight_column="weight", **kw),
)
canned(
    "linear_regressor",
    X,
    lambda e, wide, deep, **kw: e.LinearRegressor(wide, label_dimension=2, optimizer="SGD", **kw),
)
canned(
    "dnn_classifier",
    NAMES,
    lambda e, wide, deep, **kw: e.DNNClassifier(
        [3, 2], deep, n_classes=3, label_vocabulary=list("zyx"), batch_norm=True, **kw
    ),
)
canned(
    "combined_regressor",
    Y,
    lambda e, wide, deep, model_dir: e.DNNLinearCombinedRegressor(
        model_dir, wide, "Ftrl", deep, "Adam", [3], loss_reduction="weighted_mean"
    ),
)
canned("baseline_classifier", BINARY, lambda e, wide, deep, **kw: e.BaselineClassifier(**kw))


@in_folder
def warm_starts(tf, folder):
    old = tf.estimator.Estimator(regression(tf), os.path.join(folder, "old")).train(batches(tf))
    new = tf.estimator.Estimator(regression(tf), os.path.join(folder, "new"), warm_start_from=old.model_dir)
    paths = [os.path.join(folder, name) for name in ("old.txt", "new.txt")]
    for path, words in zip(paths, ["a\nb\n", "b\nc\na\n"]):
        pathlib.Path(path).write_text(words)
    table = tf.get_variable("table", [4, 1], partitioner=tf.fixed_size_partitioner(2))
    info = tf.train.VocabInfo(paths[1], 3, 1, paths[0], backup_initializer=tf.ones_initializer())
    tf.train.warm_start(old.model_dir, None, {"table": info}, {"table": "w"})
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return new.train(batches(tf), steps=1).evaluate(batches(tf)), sess.run(list(table))


@cases.probe
def array_inputs(tf):
    features, labels = tf.estimator.inputs.numpy_input_fn(np.arange(5), {"name": NAMES[:5]}, 3, 2, False)()
    seen = [features.shape.as_list(), batches(tf, num_epochs=None)()[1].shape.as_list()]
    with tf.train.MonitoredSession() as sess:
        while not sess.should_stop():
            seen.append(sess.run([features, labels]))
    return seen


@in_folder
def mistakes(tf, folder):
    e, one = tf.estimator, tf.constant(1.0)
    classifier = e.LinearClassifier([tf.feature_column.numeric_column("x", [2])], folder)
    return [
        raised(e.EstimatorSpec, "train", loss=one),
        raised(e.EstimatorSpec, "eval", loss=tf.ones([2])),
        raised(e.EstimatorSpec, "eval", loss=one, eval_metric_ops={"a": one}),
        raised(e.EstimatorSpec, "infer", np.ones(2)),
        raised(e.Estimator, lambda x, y: None),
        raised(e.Estimator, lambda features: None, params={"a": 1}),
        raised(e.Estimator(lambda features, labels: None, folder).train, batches(tf)),
        raised(
            e.Estimator(lambda features, labels, mode: e.EstimatorSpec(mode, loss=one), folder).evaluate,
            batches(tf),
        ),
        raised(e.RunConfig, save_checkpoints_steps=1, save_checkpoints_secs=1),
        raised(e.RunConfig().replace, master="elsewhere"),
        raised(e.TrainSpec, one),
        raised(e.inputs.numpy_input_fn, X),
        raised(batches(tf, y=Y[:3])),
        raised(classifier.train, batches(tf, y=X)),
        raised(classifier.train, batches(tf, y=np.arange(10))),
    ]


@contextlib.contextmanager
def tf_config(cluster, kind, index):
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})
    try:
        yield
    finally:
        del os.environ["TF_CONFIG"]


@cases.probe
def cluster_settings(tf):
    """Only reads the addresses."""
    names = "master is_chief num_ps_replicas num_worker_replicas global_id_in_cluster task_type"

    def settings():
        config = tf.estimator.RunConfig()
        filters = config.session_config and list(config.session_config.device_filters)
        return [getattr(config, name) for name in names.split()], config.cluster_spec.as_dict(), filters

    jobs = {"chief": ["localhost:1"], "worker": ["localhost:2", "localhost:3"], "ps": ["localhost:4"]}
    seen = [settings()]
    for kind, index in [
        ("chief", 0),
        ("worker", 1),
        ("ps", 0),
        ("evaluator", 0),
        ("worker", 2),
        ("other", 0),
    ]:
        with tf_config(jobs, kind, index):
            seen.append(raised(settings) or settings())
    return seen


@in_folder
def summaries_that_write_themselves(tf, folder):
    summary, step = tf.contrib.summary, tf.train.get_or_create_global_step()
    with summary.create_file_writer(folder).as_default(), tf.name_scope("net"):
        summary.scalar("never", 1)
        with summary.record_summaries_every_n_global_steps(2):
            summary.scalar("some", step, family="kin")
        with summary.always_record_summaries(), tf.Session() as sess:
            summary.histogram("all", [1.0, 2.0], step=step * 10)
            summary.initialize()
            for value in range(3):
                step.load(value)
                sess.run(summary.all_summary_ops())
            sess.run(summary.flush())
    return events(tf, folder)


@in_folder
def vocabularies(tf, folder):
    preprocessing = tf.contrib.learn.preprocessing
    texts = ["the cat's well-fed, the HTTPServer isn't", "CamelCase naïve cat's the NASA x_1 the", "b a b a"]
    seen = [list(preprocessing.tokenizer(texts))]
    for least in (0, 1):
        processor = preprocessing.VocabularyProcessor(6, least)
        rows = list(processor.fit_transform(texts))
        processor.save(os.path.join(folder, "vocab"))
        again = processor.restore(os.path.join(folder, "vocab"))
        seen.append([rows, len(again.vocabulary_), list(again.reverse(again.transform(["the dog"])))])
    return seen


@in_folder
def evaluation_with_a_local_init_op_of_the_models_own(tf, folder):
    def model_fn(features, mode):
        count = tf.get_variable("count", initializer=1.0)
        scaffold = tf.train.Scaffold(local_init_op=count.assign(5).op)
        return tf.estimator.EstimatorSpec(
            mode, loss=count * 2, eval_metric_ops={"count": tf.metrics.mean(count)}, scaffold=scaffold
        )

    return tf.estimator.Estimator(model_fn, str(folder)).evaluate(lambda: tf.ones([1]), steps=2)
