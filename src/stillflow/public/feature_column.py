"""`tf.feature_column`."""

from stillflow.frameworks.feature_columns.categorical import (
    categorical_column_with_hash_bucket,
    categorical_column_with_identity,
    categorical_column_with_vocabulary_file,
    categorical_column_with_vocabulary_list,
)
from stillflow.frameworks.feature_columns.column import make_parse_example_spec
from stillflow.frameworks.feature_columns.derived import (
    crossed_column,
    sequence_categorical_column_with_hash_bucket,
    sequence_categorical_column_with_identity,
    sequence_categorical_column_with_vocabulary_file,
    sequence_categorical_column_with_vocabulary_list,
    weighted_categorical_column,
)
from stillflow.frameworks.feature_columns.encodings import (
    embedding_column,
    indicator_column,
    shared_embedding_columns,
)
from stillflow.frameworks.feature_columns.models import input_layer, linear_model
from stillflow.frameworks.feature_columns.numeric import (
    bucketized_column,
    numeric_column,
    sequence_numeric_column,
)
