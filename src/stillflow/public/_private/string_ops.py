"""`tensorflow.python.ops.string_ops`."""

from stillflow.api.strings.hashing import string_to_hash_bucket
from stillflow.api.strings.splitting import string_split
