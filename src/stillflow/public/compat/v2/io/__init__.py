from stillflow.api.v2.sparse import serialize_many_sparse, serialize_sparse
from stillflow.api.v2.text import decode_csv, decode_raw, parse_example, parse_single_example
from stillflow.public import _lazy
from stillflow.public.io import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    TFRecordOptions,
    TFRecordWriter,
    VarLenFeature,
    decode_and_crop_jpeg,
    decode_base64,
    decode_bmp,
    decode_compressed,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_json_example,
    decode_png,
    decode_proto,
    deserialize_many_sparse,
    encode_base64,
    encode_jpeg,
    encode_proto,
    extract_jpeg_shape,
    is_jpeg,
    match_filenames_once,
    matching_files,
    parse_sequence_example,
    parse_single_sequence_example,
    parse_tensor,
    read_file,
    serialize_tensor,
    write_file,
    write_graph,
)

__getattr__, __dir__ = _lazy.submodules(__name__)
