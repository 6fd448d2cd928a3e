"""`tensorflow.python.ops.variables`."""

from stillflow.api.extending.training_helpers import all_saveable_objects as _all_saveable_objects
