import numpy as np

from tests.cases._records import example, outcome
from tests.harness import Cases, integers

cases = Cases()


def _decoded(tf, record, features, **handlers):
    return tf.contrib.slim.tfexample_decoder.TFExampleDecoder(features, handlers).decode(
        record, sorted(handlers)
    )


@cases.probe
def tensors_and_boxes(tf):
    def build():
        handlers = tf.contrib.slim.tfexample_decoder
        sides = {f"box__{side}": [0.25 * at, 1.0] for at, side in enumerate(["xmin", "ymin", "xmax", "ymax"])}
        record = example(
            tf, v=[1, 2, 3, 4], h=[2], w=[2], label=[7], at=[0, 1, 3, 5], words=[b"b", b"z"], **sides
        )
        features = {key.replace("__", "/"): tf.VarLenFeature(tf.float32) for key in sides}
        features.update(dict.fromkeys(["v", "h", "w", "at", "absent"], tf.VarLenFeature(tf.int64)))
        features.update(label=tf.FixedLenFeature([1], tf.int64), words=tf.VarLenFeature(tf.string))
        return _decoded(
            tf,
            record,
            features,
            boxes=handlers.BoundingBox(prefix="box/"),
            label=handlers.Tensor("label", shape=[]),
            plain=handlers.Tensor("v"),
            shaped=handlers.Tensor("v", shape_keys=["h", "w"]),
            spread=handlers.SparseTensor("at", "v", shape=[7], densify=True),
            backed=handlers.BackupHandler(handlers.Tensor("absent"), handlers.Tensor("h")),
            ids=handlers.LookupTensor("words", tf.contrib.lookup.index_table_from_tensor(["a", "b"])),
            doubled=handlers.ItemHandlerCallback("label", lambda parsed: parsed["label"] * 2),
        )

    return outcome(tf, build)


@cases.probe
def images(tf):
    pixels = integers(2, 3, 3, high=255, dtype="uint8")
    with tf.Session() as sess:
        png, jpeg = sess.run([tf.image.encode_png(pixels), tf.image.encode_jpeg(np.full_like(pixels, 128))])

    def build(contents, kind, **options):
        size = [len(contents)] if options.get("repeated") else []
        features = {
            "image/encoded": tf.FixedLenFeature(size, tf.string),
            "image/format": tf.FixedLenFeature([], tf.string),
        }
        record = example(tf, image__encoded=contents, image__format=[kind])
        return _decoded(tf, record, features, image=tf.contrib.slim.tfexample_decoder.Image(**options))

    return [
        outcome(tf, lambda: build([png], b"jpg")),
        outcome(tf, lambda: build([jpeg], b"JPEG", channels=1)),
        outcome(tf, lambda: build([pixels.tobytes()], b"RAW", shape=[2, 3, 3])),
        outcome(tf, lambda: build([pixels.tobytes()], b"raw", shape=[3, 3, 1], channels=1, dtype=tf.uint16)),
        outcome(tf, lambda: build([png, png], b"png", repeated=True)),
    ]


@cases.probe
def tokenizer(tf):
    return list(
        tf.contrib.learn.preprocessing.tokenizer(["it's HTMLParser e-mail fooBar AbCd AB'c 3.5 猫", ""])
    )


@cases.probe
def categorical_vocabulary(tf):
    vocabulary = tf.contrib.learn.preprocessing.CategoricalVocabulary()
    for category, count in (("a", 1), ("b", 3), (7, 3), ("c", 5), ("d", 4)):
        vocabulary.add(category, count)
    vocabulary.trim(1, 5)
    return [vocabulary.get(category) for category in ("d", 7, "b", "c")], vocabulary.reverse(1)


@cases.probe
def byte_processor(tf):
    processor = tf.contrib.learn.preprocessing.ByteProcessor(4)
    rows = list(processor.fit_transform(["ab", "猫abc"]))
    return rows, list(processor.reverse(rows))
