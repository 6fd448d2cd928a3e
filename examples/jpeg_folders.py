"""Trains a classifier with `tf.data` on JPEG files of any size, kept in one folder for each class.

If the folder does not exist, it is filled with made-up pictures of stripes.

stillflow run examples/jpeg_folders.py --folder photos
"""

import os

import numpy as np
import tensorflow as tf
from PIL import Image

tf.flags.DEFINE_string("folder", "photos", "Holds one folder of JPEG files for each class.")
tf.flags.DEFINE_integer("epochs", 8, "Passes over the training pictures.")
FLAGS = tf.flags.FLAGS

SIDE = 24


def make_pictures(folder):
    random = np.random.RandomState(0)
    for axis, kind in enumerate(["lying stripes", "upright stripes"]):
        os.makedirs(os.path.join(folder, kind))
        for index in range(30):
            positions = np.indices(random.randint(48, 80, 2))[axis]
            stripes = np.sin(positions / 2 + random.rand() * 6)[..., None] * random.uniform(60, 120, 3)
            Image.fromarray((128 + stripes).astype(np.uint8)).save(os.path.join(folder, kind, f"{index}.jpg"))


def load(path, label):
    picture = tf.image.decode_jpeg(tf.read_file(path), channels=3)
    return tf.image.resize_images(picture, [SIDE, SIDE]) / 127.5 - 1, label


def main(_):
    tf.set_random_seed(0)
    if not os.path.exists(FLAGS.folder):
        make_pictures(FLAGS.folder)
    folders = sorted(entry.path for entry in os.scandir(FLAGS.folder) if entry.is_dir())
    pairs = [
        (os.path.join(folder, name), label)
        for label, folder in enumerate(folders)
        for name in sorted(os.listdir(folder))
        if name.lower().endswith((".jpg", ".jpeg"))
    ]
    held_out, training = pairs[::5], [pair for index, pair in enumerate(pairs) if index % 5]

    def batches(chosen):
        named = tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*chosen)))).shuffle(len(chosen))
        return named.map(load, num_parallel_calls=2).batch(12).prefetch(1)

    iterator = tf.data.Iterator.from_structure((tf.float32, tf.int32), ([None, SIDE, SIDE, 3], [None]))
    start_training = iterator.make_initializer(batches(training).repeat(FLAGS.epochs))
    start_testing = iterator.make_initializer(batches(held_out))
    pictures, labels = iterator.get_next()
    features = tf.reduce_mean(tf.layers.conv2d(pictures, 8, 3, activation=tf.nn.relu), [1, 2])
    logits = tf.layers.dense(features, len(folders))
    train = tf.train.AdamOptimizer(0.03).minimize(tf.losses.sparse_softmax_cross_entropy(labels, logits))
    accuracy, count_batch = tf.metrics.accuracy(labels, tf.argmax(logits, 1))

    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        for start, step in [(start_training, train), (start_testing, count_batch)]:
            sess.run(start)
            try:
                while True:
                    sess.run(step)
            except tf.errors.OutOfRangeError:
                pass
        print(f"test accuracy: {sess.run(accuracy):.3f}")


if __name__ == "__main__":
    tf.app.run()
