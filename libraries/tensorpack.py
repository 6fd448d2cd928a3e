# /// script
# dependencies = [
#     "tensorpack==0.11", "msgpack==1.0.8", "msgpack-numpy==0.4.8", "tabulate==0.9.0", "termcolor==2.3.0",
#     "tqdm==4.66.5", "six==1.17.0",
# ]
# ///
"""A regression trains from a staged queue under a schedule, and its trimmed export predicts."""

import numpy as np
import tensorflow as tf
import tensorpack as tp
from tensorpack.tfutils.export import ModelExporter

points = np.random.RandomState(2).randn(64, 3).astype("float32")
heights = points @ np.float32([[1], [-2], [0.5]])


class Plane(tp.ModelDesc):
    def inputs(self):
        return [tf.TensorSpec([None, 3], tf.float32, "point"), tf.TensorSpec([None, 1], tf.float32, "height")]

    def build_graph(self, point, height):
        guess = tf.identity(tp.FullyConnected("plane", point, 1), name="guess")
        error = tf.reduce_mean(tf.square(guess - height), name="error")
        tp.summary.add_moving_summary(error)
        return error

    def optimizer(self):
        return tf.train.GradientDescentOptimizer(tf.get_variable("rate", initializer=0.2, trainable=False))


tp.logger.set_logger_dir("run")
source = tp.QueueInput(tp.BatchData(tp.DataFromList(list(zip(points, heights))), 16))
callbacks = [tp.ModelSaver(), tp.ScheduledHyperParamSetter("rate", [(1, 0.1)])]
config = tp.TrainConfig(model=Plane(), data=source, callbacks=callbacks, steps_per_epoch=25, max_epoch=2)
tp.launch_train_with_config(config, tp.SimpleTrainer())

saved = tp.SmartInit(tf.train.latest_checkpoint("run"))
serving = tp.PredictConfig(model=Plane(), session_init=saved, input_names=["point"], output_names=["guess"])
ModelExporter(serving).export_compact("plane.pb")
with open("plane.pb", "rb") as file, tf.Graph().as_default(), tf.Session() as session:
    tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    np.testing.assert_allclose(session.run("guess:0", {"point:0": points}), heights, atol=0.01)
