"""`tensorflow.python.framework.device`."""

from stillflow.api.extending.training_helpers import canonical_name, merge_device
