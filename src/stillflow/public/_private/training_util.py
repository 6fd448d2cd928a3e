"""`tensorflow.python.training.training_util`."""

from stillflow.api.extending.training_helpers import (
    get_or_create_global_step_read as _get_or_create_global_step_read,
)
from stillflow.api.extending.training_helpers import increment_global_step as _increment_global_step
