"""`tensorflow.python.feature_column.feature_column_v2`, and the modules beside it."""

from stillflow.frameworks.feature_columns.categorical import (
    HashedCategoricalColumn,
    IdentityCategoricalColumn,
    VocabularyFileCategoricalColumn,
    VocabularyListCategoricalColumn,
)
from stillflow.frameworks.feature_columns.column import check_key as assert_key_is_string
from stillflow.frameworks.feature_columns.column import make_parse_example_spec as make_parse_example_spec_v2
from stillflow.frameworks.feature_columns.column import ordered_columns as _normalize_feature_columns
from stillflow.frameworks.feature_columns.column import sequence_length_from_sparse_tensor
from stillflow.frameworks.feature_columns.contrib_models import (
    transform_features_with_state as _transform_features_v2,
)
from stillflow.frameworks.feature_columns.derived import (
    CrossedColumn,
    SequenceCategoricalColumn,
    WeightedCategoricalColumn,
)
from stillflow.frameworks.feature_columns.encodings import (
    EmbeddingColumn,
    IndicatorColumn,
    SharedEmbeddingColumn,
)
from stillflow.frameworks.feature_columns.inputs import TransformationCache as FeatureTransformationCache
from stillflow.frameworks.feature_columns.inputs import (
    without_absent_values as _to_sparse_input_and_drop_ignore_values,
)
from stillflow.frameworks.feature_columns.layers import DenseFeatures, SequenceFeatures
from stillflow.frameworks.feature_columns.numeric import (
    BucketizedColumn,
    NumericColumn,
    SequenceNumericColumn,
)
from stillflow.frameworks.feature_columns.protocols import (
    CategoricalColumn,
    DenseColumn,
    FeatureColumn,
    SequenceDenseColumn,
    is_feature_column_v2,
)
from stillflow.frameworks.feature_columns.serialization import (
    deserialize_feature_column,
    deserialize_feature_columns,
    serialize_feature_column,
    serialize_feature_columns,
)
from stillflow.frameworks.feature_columns.state import LayerState as _StateManagerImpl
from stillflow.frameworks.feature_columns.state import LayerState as _StateManagerImplV2
from stillflow.frameworks.feature_columns.state import StateManager
