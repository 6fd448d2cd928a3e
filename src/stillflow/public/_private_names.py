"""Private functions that programs and libraries import from the modules for ops and variables."""

from stillflow.api.scores.means import streaming_confusion_matrix as _streaming_confusion_matrix
from stillflow.api.variables.initializers import fans as _compute_fans
from stillflow.api.variables.scope import pure_variable_scope as _pure_variable_scope
