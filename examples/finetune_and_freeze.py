"""Put a new head on a pretrained ResNet-50, train that head, and freeze the result into one file.

stillflow run examples/finetune_and_freeze.py --checkpoint resnet_v1_50.ckpt

Without a checkpoint, one with random weights stands in for the published file.
"""

import os

import numpy as np
import tensorflow as tf
from tensorflow.contrib.slim.nets import resnet_v1

slim = tf.contrib.slim

tf.flags.DEFINE_string("checkpoint", None, "A checkpoint of slim's resnet_v1_50.")
tf.flags.DEFINE_string("output", "finetuned", "The folder to write to.")
tf.flags.DEFINE_integer("steps", 50, "Steps of training.")
FLAGS = tf.flags.FLAGS

SIZE = 32


def stripes(count):
    """Noisy images with stripes that run across (class 0) or down (class 1)."""
    labels = np.arange(count) % 2
    across = np.tile(np.arange(SIZE)[:, None, None] // 4 % 2 * 2 - 1, [1, SIZE, 3])
    images = np.stack([across, across.transpose(1, 0, 2)])[labels]
    return images + np.random.normal(0, 0.1, images.shape), labels


def main():
    np.random.seed(0)
    tf.set_random_seed(0)
    images = tf.placeholder(tf.float32, [None, SIZE, SIZE, 3], name="images")
    labels = tf.placeholder(tf.int32, [None])
    with slim.arg_scope(resnet_v1.resnet_arg_scope()):
        features, _ = resnet_v1.resnet_v1_50(images, is_training=False)
    logits = slim.linear(slim.unit_norm(slim.flatten(features), 1), 2, scope="head")
    tf.argmax(logits, 1, name="classes")

    pretrained = slim.get_variables_to_restore(exclude=["head"])
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    head = slim.get_trainable_variables("head")
    step = slim.learning.create_train_op(loss, tf.train.AdamOptimizer(0.05), variables_to_train=head)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        stand_in = os.path.join(FLAGS.output, "random.ckpt")
        checkpoint = FLAGS.checkpoint or tf.train.Saver(pretrained).save(
            sess, stand_in, write_meta_graph=False
        )
        slim.assign_from_checkpoint_fn(checkpoint, pretrained)(sess)
        # Only the head changes, so the features of each image are computed once.
        examples, truth = stripes(8)
        feeds = {features: sess.run(features, {images: examples}), labels: truth}
        for _ in range(FLAGS.steps):
            last_loss = sess.run(step, feeds)
        print(f"loss after {FLAGS.steps} steps: {last_loss:.3f}")
        tf.train.Saver().save(sess, os.path.join(FLAGS.output, "model.ckpt"), tf.train.get_global_step())
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["classes"])
    print("wrote", tf.train.write_graph(frozen, FLAGS.output, "frozen.pb", as_text=False))

    with tf.Graph().as_default(), tf.Session() as sess:
        tf.import_graph_def(frozen, name="")
        new_images, truth = stripes(4)
        accuracy = np.mean(sess.run("classes:0", {"images:0": new_images}) == truth)
    print(f"accuracy of the frozen graph: {accuracy:.2f}")


if __name__ == "__main__":
    main()
