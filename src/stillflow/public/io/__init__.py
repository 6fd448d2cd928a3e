"""`tf.io`."""

from stillflow.api.image.codecs import (
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    extract_jpeg_shape,
    is_jpeg,
)
from stillflow.api.parsing.decoding import decode_proto, encode_proto
from stillflow.api.parsing.examples import parse_sequence_example
from stillflow.api.queues.producers import match_filenames_once
from stillflow.api.saving.meta_graph import write_graph
from stillflow.api.sparse.conversion import deserialize_many_sparse, serialize_many_sparse, serialize_sparse
from stillflow.public import _lazy
from stillflow.public._parsing import *
from stillflow.public.python_io import (
    TFRecordCompressionType,
    TFRecordOptions,
    TFRecordWriter,
    tf_record_iterator,
)
from stillflow.public.queue import PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue

__getattr__, __dir__ = _lazy.submodules(__name__)
