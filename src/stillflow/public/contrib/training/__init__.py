"""`tf.contrib.training`."""

from stillflow.api.loops.control_hooks import StopAfterNEvalsHook
from stillflow.api.loops.evaluation import evaluate_once, evaluate_repeatedly, get_or_create_eval_step
from stillflow.api.loops.reporting_hooks import SummaryAtEndHook
from stillflow.api.loops.training import train
from stillflow.api.queues.bucketing import bucket, bucket_by_sequence_length
from stillflow.api.saving.management import checkpoints_iterator, wait_for_new_checkpoint
from stillflow.api.train.cluster import GreedyLoadBalancingStrategy, byte_size_load_fn
from stillflow.api.train.hparams import HParams, parse_values
from stillflow.frameworks.slim.train_ops import (
    add_gradients_summaries,
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    multiply_gradients,
)
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
