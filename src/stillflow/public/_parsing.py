from stillflow.api.parsing.decoding import (
    decode_base64,
    decode_compressed,
    decode_csv,
    decode_raw,
    encode_base64,
    parse_tensor,
    serialize_tensor,
)
from stillflow.api.parsing.examples import (
    decode_json_example,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
)
from stillflow.api.parsing.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
)
from stillflow.api.parsing.files import matching_files, read_file, write_file
