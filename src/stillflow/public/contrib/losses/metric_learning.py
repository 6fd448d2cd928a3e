"""`tf.contrib.losses.metric_learning`."""

from stillflow.api.scores.metric_learning import (
    contrastive_loss,
    lifted_struct_loss,
    npairs_loss,
    npairs_loss_multilabel,
    triplet_semihard_loss,
)
