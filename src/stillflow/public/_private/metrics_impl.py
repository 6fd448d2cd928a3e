"""`tensorflow.python.ops.metrics_impl`."""

from stillflow.api.scores.private_helpers import aggregate_variable as _aggregate_variable
from stillflow.api.scores.private_helpers import (
    confusion_matrix_at_thresholds as _confusion_matrix_at_thresholds,
)
from stillflow.api.scores.private_helpers import remove_squeezable_dimensions as _remove_squeezable_dimensions
from stillflow.api.scores.private_helpers import safe_scalar_div as _safe_scalar_div
from stillflow.api.scores.rankings import (
    average_precision_at_top_k as _streaming_sparse_average_precision_at_top_k,
)
