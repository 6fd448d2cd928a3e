"""`decode_proto` and `encode_proto`."""

import numpy as np
from google.protobuf import descriptor_pb2

from tests.harness import Cases, raised, static_shape

cases = Cases()
FIELDS = ["counts", "title", "weight", "large", "inner"]


def source():
    kinds = descriptor_pb2.FieldDescriptorProto
    files = descriptor_pb2.FileDescriptorSet()
    add = files.file.add(name="note.proto", package="test").message_type.add(name="Note").field.add
    add(name="title", number=1, type=kinds.TYPE_STRING, label=kinds.LABEL_OPTIONAL, default_value="none")
    add(name="counts", number=2, type=kinds.TYPE_SINT32, label=kinds.LABEL_REPEATED).options.packed = True
    add(name="weight", number=3, type=kinds.TYPE_FLOAT, label=kinds.LABEL_OPTIONAL, default_value="1.5")
    add(name="large", number=4, type=kinds.TYPE_UINT64, label=kinds.LABEL_REPEATED)
    add(name="inner", number=200, type=kinds.TYPE_MESSAGE, label=kinds.LABEL_OPTIONAL, type_name=".test.Note")
    return b"bytes://" + files.SerializeToString()


@cases.probe(compiled=False)
def there_and_back(tf):
    types = [tf.int32, tf.string, tf.float32, tf.uint64, tf.string]
    texts = [['counts: [3, -4] weight: 0 inner { title: "x" }', ""], ['title: "b"', f"large: {2**63 + 1}"]]
    decoded = tf.io.decode_proto(texts, "test.Note", FIELDS, types, source(), "text")
    encoded = tf.io.encode_proto(*decoded, FIELDS, "test.Note", source())
    # Joining two messages joins their lists, and keeps the second's single fields.
    joined = tf.contrib.proto.decode_proto(
        encoded + encoded[::-1, :1], "test.Note", FIELDS[:3], types[:3], source()
    )
    return tf.Session().run([decoded, encoded, joined]), static_shape(decoded.sizes), static_shape(encoded)


@cases.probe(compiled=False)
def faults(tf):
    def decode(record, message="test.Note", field="title"):
        return tf.Session().run(tf.io.decode_proto(record, message, [field], [tf.string], source()))

    too_many = tf.io.encode_proto([[2]], [np.int32([[1]])], ["counts"], "test.Note", source())
    return [
        raised(decode, b"\x0a\x05ab"),
        raised(decode, b"", message="test.Other"),
        raised(decode, b"", field="other"),
        raised(tf.Session().run, too_many),
    ]
