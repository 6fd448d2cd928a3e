from stillflow.api.strings.editing import as_string, regex_replace, string_strip, string_to_number, substr
from stillflow.api.strings.hashing import (
    fingerprint,
    string_to_hash_bucket,
    string_to_hash_bucket_fast,
    string_to_hash_bucket_strong,
)
from stillflow.api.strings.join import reduce_join, string_join
from stillflow.api.strings.splitting import string_split
