"""`tensorflow.python.feature_column.feature_column`."""

from stillflow.frameworks.feature_columns.categorical import (
    HashedCategoricalColumn as _HashedCategoricalColumn,
)
from stillflow.frameworks.feature_columns.categorical import (
    IdentityCategoricalColumn as _IdentityCategoricalColumn,
)
from stillflow.frameworks.feature_columns.categorical import (
    VocabularyFileCategoricalColumn as _VocabularyFileCategoricalColumn,
)
from stillflow.frameworks.feature_columns.categorical import (
    VocabularyListCategoricalColumn as _VocabularyListCategoricalColumn,
)
from stillflow.frameworks.feature_columns.categorical import (
    categorical_column_with_hash_bucket as _categorical_column_with_hash_bucket,
)
from stillflow.frameworks.feature_columns.categorical import (
    categorical_column_with_identity as _categorical_column_with_identity,
)
from stillflow.frameworks.feature_columns.categorical import (
    categorical_column_with_vocabulary_file as _categorical_column_with_vocabulary_file,
)
from stillflow.frameworks.feature_columns.categorical import (
    categorical_column_with_vocabulary_list as _categorical_column_with_vocabulary_list,
)
from stillflow.frameworks.feature_columns.column import ordered_columns as _normalize_feature_columns
from stillflow.frameworks.feature_columns.contrib_models import transform_features as _transform_features
from stillflow.frameworks.feature_columns.derived import CrossedColumn as _CrossedColumn
from stillflow.frameworks.feature_columns.derived import (
    SequenceCategoricalColumn as _SequenceCategoricalColumn,
)
from stillflow.frameworks.feature_columns.derived import (
    WeightedCategoricalColumn as _WeightedCategoricalColumn,
)
from stillflow.frameworks.feature_columns.derived import crossed_column as _crossed_column
from stillflow.frameworks.feature_columns.derived import (
    weighted_categorical_column as _weighted_categorical_column,
)
from stillflow.frameworks.feature_columns.encodings import EmbeddingColumn as _EmbeddingColumn
from stillflow.frameworks.feature_columns.encodings import IndicatorColumn as _IndicatorColumn
from stillflow.frameworks.feature_columns.encodings import SharedEmbeddingColumn as _SharedEmbeddingColumn
from stillflow.frameworks.feature_columns.encodings import embedding_column as _embedding_column
from stillflow.frameworks.feature_columns.encodings import indicator_column as _indicator_column
from stillflow.frameworks.feature_columns.inputs import TransformationCache as _LazyBuilder
from stillflow.frameworks.feature_columns.inputs import (
    without_absent_values as _to_sparse_input_and_drop_ignore_values,
)
from stillflow.frameworks.feature_columns.numeric import BucketizedColumn as _BucketizedColumn
from stillflow.frameworks.feature_columns.numeric import NumericColumn as _NumericColumn
from stillflow.frameworks.feature_columns.numeric import bucketized_column as _bucketized_column
from stillflow.frameworks.feature_columns.numeric import numeric_column as _numeric_column
from stillflow.frameworks.feature_columns.protocols import CategoricalColumnV1 as _CategoricalColumn
from stillflow.frameworks.feature_columns.protocols import DenseColumnV1 as _DenseColumn
from stillflow.frameworks.feature_columns.protocols import FeatureColumnV1 as _FeatureColumn
from stillflow.frameworks.feature_columns.protocols import SequenceDenseColumnV1 as _SequenceDenseColumn
