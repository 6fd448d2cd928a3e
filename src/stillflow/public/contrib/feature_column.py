"""`tf.contrib.feature_column`."""

from stillflow.frameworks.feature_columns.models import sequence_input_layer
from stillflow.public.feature_column import (
    sequence_categorical_column_with_hash_bucket,
    sequence_categorical_column_with_identity,
    sequence_categorical_column_with_vocabulary_file,
    sequence_categorical_column_with_vocabulary_list,
    sequence_numeric_column,
)
