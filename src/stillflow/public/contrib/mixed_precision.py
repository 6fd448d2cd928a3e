"""`tf.contrib.mixed_precision`."""

from stillflow.api.train.contrib.loss_scaling import (
    ExponentialUpdateLossScaleManager,
    FixedLossScaleManager,
    LossScaleManager,
    LossScaleOptimizer,
)
