"""`tensorflow.python.training.checkpoint_utils`."""

from stillflow.api.saving.reading import checkpoint_in as _get_checkpoint_filename
