"""An ordinary TensorFlow 1 program: a small convnet learns scikit-learn's 8x8 handwritten digits.

stillflow run examples/digits_convnet.py --epochs 20
"""

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

tf.flags.DEFINE_integer("epochs", 15, "Passes over the training images.")
tf.flags.DEFINE_integer("batch_size", 50, "Images in each step.")
tf.flags.DEFINE_float("learning_rate", 0.003, "Adam's step size.")
FLAGS = tf.flags.FLAGS

TRAINING_IMAGES = 1400


def weights_and_biases(shape):
    weights = tf.get_variable("weights", shape, initializer=tf.truncated_normal_initializer(stddev=0.1))
    return weights, tf.get_variable("biases", shape[-1:], initializer=tf.zeros_initializer())


def convolve_and_pool(x, filters, name):
    with tf.variable_scope(name):
        weights, biases = weights_and_biases([3, 3, x.shape[-1].value, filters])
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights, [1, 1, 1, 1], "SAME"), biases))
        return tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")


def network(images, keep_prob):
    x = convolve_and_pool(images, 16, "conv1")
    x = convolve_and_pool(x, 32, "conv2")
    x = tf.nn.dropout(tf.reshape(x, [-1, 2 * 2 * 32]), keep_prob)
    with tf.variable_scope("logits"):
        return tf.nn.xw_plus_b(x, *weights_and_biases([2 * 2 * 32, 10]))


def main(_):
    tf.set_random_seed(0)
    random = np.random.RandomState(0)
    digits = load_digits()
    pixels = digits.images[..., None] / 16
    training, held_out = np.split(random.permutation(len(pixels)), [TRAINING_IMAGES])

    images = tf.placeholder(tf.float32, [None, 8, 8, 1])
    labels = tf.placeholder(tf.int64, [None])
    keep_prob = tf.placeholder_with_default(1.0, [])
    logits = network(images, keep_prob)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    train = tf.train.AdamOptimizer(FLAGS.learning_rate).minimize(loss)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for epoch in range(1, FLAGS.epochs + 1):
            random.shuffle(training)
            losses = []
            for start in range(0, len(training), FLAGS.batch_size):
                batch = training[start : start + FLAGS.batch_size]
                feed = {images: pixels[batch], labels: digits.target[batch], keep_prob: 0.8}
                losses.append(sess.run([train, loss], feed)[1])
            print(f"epoch {epoch:2d}  loss {np.mean(losses):.4f}")
        feed = {images: pixels[held_out], labels: digits.target[held_out]}
        print(f"test accuracy: {sess.run(accuracy, feed):.3f}")


if __name__ == "__main__":
    tf.app.run()
