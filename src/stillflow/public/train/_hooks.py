"""Session hooks, which `tf.estimator` has too."""

from stillflow.api.loops.checkpoint_hook import CheckpointSaverHook, CheckpointSaverListener
from stillflow.api.loops.control_hooks import (
    FeedFnHook,
    FinalOpsHook,
    GlobalStepWaiterHook,
    NanLossDuringTrainingError,
    NanTensorHook,
    StopAtStepHook,
)
from stillflow.api.loops.reporting_hooks import (
    LoggingTensorHook,
    ProfilerHook,
    StepCounterHook,
    SummarySaverHook,
)
from stillflow.api.train.hook import (
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
