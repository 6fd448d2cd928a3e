"""`tensorflow.python.training.basic_session_run_hooks`."""

from stillflow.api.extending.training_helpers import NeverTriggerTimer
from stillflow.api.extending.training_helpers import as_graph_element as _as_graph_element
