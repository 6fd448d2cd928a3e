"""From DICOM files to a TFRecord file to a trained classifier, through a shuffle queue.

It makes its own 16-bit scans, half of which have a bright spot to find.

stillflow run examples/dicom_records.py --folder scans
"""

import glob
import os

import numpy as np
import pydicom
import tensorflow as tf
from pydicom import uid

tf.flags.DEFINE_string("folder", "scans", "Where the DICOM files and the records are written.")
tf.flags.DEFINE_integer("epochs", 15, "Passes over the records.")
FLAGS = tf.flags.FLAGS

CLASSES = ["clear", "spot"]
SIDE = 32
SCANS_PER_CLASS = 40


def make_scans(folder):
    random = np.random.RandomState(0)
    for kind in CLASSES:
        os.makedirs(os.path.join(folder, kind), exist_ok=True)
        for index in range(SCANS_PER_CLASS):
            pixels = random.randint(800, 1600, (SIDE, SIDE)).astype(np.uint16)
            if kind == "spot":
                top, left = random.randint(SIDE - 4, size=2)
                pixels[top : top + 4, left : left + 4] += 2000
            scan = pydicom.Dataset()
            scan.SOPClassUID, scan.Modality = uid.CTImageStorage, "CT"
            scan.set_pixel_data(pixels, "MONOCHROME2", bits_stored=12)
            scan.save_as(os.path.join(folder, kind, f"{index:03d}.dcm"), enforce_file_format=True)


def write_records(folder, path):
    with tf.python_io.TFRecordWriter(path) as writer:
        for label, kind in enumerate(CLASSES):
            for name in sorted(glob.glob(os.path.join(glob.escape(folder), kind, "*.dcm"))):
                pixels = pydicom.dcmread(name).pixel_array.astype("<u2")
                feature = {
                    "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[label])),
                    "pixels": tf.train.Feature(bytes_list=tf.train.BytesList(value=[pixels.tobytes()])),
                }
                example = tf.train.Example(features=tf.train.Features(feature=feature))
                writer.write(example.SerializeToString())


def batches(path):
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([path], num_epochs=FLAGS.epochs))
    wanted = {"label": tf.FixedLenFeature([], tf.int64), "pixels": tf.FixedLenFeature([], tf.string)}
    features = tf.parse_single_example(record, wanted)
    scan = tf.reshape(tf.decode_raw(features["pixels"], tf.uint16), [SIDE, SIDE, 1])
    scan = (tf.cast(scan, tf.float32) - 1200) / 1000
    return tf.train.shuffle_batch([scan, features["label"]], 16, capacity=160, min_after_dequeue=80)


def main(_):
    tf.set_random_seed(0)
    path = os.path.join(FLAGS.folder, "train.tfrecords")
    make_scans(FLAGS.folder)
    write_records(FLAGS.folder, path)

    scans, labels = batches(path)
    strongest = tf.reduce_max(tf.layers.conv2d(scans, 8, 3, activation=tf.nn.relu), [1, 2])
    logits = tf.layers.dense(strongest, len(CLASSES))
    train = tf.train.AdamOptimizer(0.03).minimize(tf.losses.sparse_softmax_cross_entropy(labels, logits))
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), labels), tf.float32))

    history = []
    with tf.Session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        try:
            while not coordinator.should_stop():
                history.append(sess.run([train, accuracy])[1])
        except tf.errors.OutOfRangeError:
            print(f"{len(history)} steps")
        finally:
            coordinator.request_stop()
        coordinator.join(threads)
    print(f"accuracy over the last 10 steps: {np.mean(history[-10:]):.3f}")


if __name__ == "__main__":
    tf.app.run()
