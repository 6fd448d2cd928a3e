"""`tf.strings`."""

from stillflow.api.strings.editing import as_string, regex_full_match, regex_replace, substr
from stillflow.api.strings.editing import string_format as format
from stillflow.api.strings.editing import string_length as length
from stillflow.api.strings.editing import string_lower as lower
from stillflow.api.strings.editing import string_strip as strip
from stillflow.api.strings.editing import string_to_number as to_number
from stillflow.api.strings.editing import string_upper as upper
from stillflow.api.strings.hashing import string_to_hash_bucket as to_hash_bucket
from stillflow.api.strings.hashing import string_to_hash_bucket_fast as to_hash_bucket_fast
from stillflow.api.strings.hashing import string_to_hash_bucket_strong as to_hash_bucket_strong
from stillflow.api.strings.join import ngrams, reduce_join, unsorted_segment_join
from stillflow.api.strings.join import string_join as join
from stillflow.api.strings.splitting import bytes_split, split
from stillflow.api.strings.unicode import (
    unicode_decode,
    unicode_decode_with_offsets,
    unicode_encode,
    unicode_script,
    unicode_split,
    unicode_split_with_offsets,
    unicode_transcode,
)
