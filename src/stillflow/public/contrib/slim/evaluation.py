"""`slim.evaluation`."""

from stillflow.api.loops.evaluation import slim_evaluate_once as evaluate_once
from stillflow.api.loops.evaluation import slim_evaluation_loop as evaluation_loop
from stillflow.api.saving.management import checkpoints_iterator, wait_for_new_checkpoint
