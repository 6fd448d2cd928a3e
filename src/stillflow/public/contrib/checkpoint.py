"""`tf.contrib.checkpoint`."""

from stillflow.api.saving.checkpoint import CheckpointManager
from stillflow.base.trackable import AutoTrackable as Checkpointable
from stillflow.base.trackable import NoDependency
from stillflow.base.trackable import Trackable as CheckpointableBase
