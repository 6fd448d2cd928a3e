"""The names with an underscore that programs import from the private training and Estimator modules."""

from stillflow.api.loops.control_hooks import StopAfterNEvalsHook as _StopAfterNEvalsHook
from stillflow.api.loops.evaluation import evaluate_once as _evaluate_once
from stillflow.api.loops.evaluation import get_or_create_eval_step as _get_or_create_eval_step
from stillflow.api.loops.wrappers import HookedSession as _HookedSession
from stillflow.frameworks.estimator.estimator import verify_model_fn_args as _verify_model_fn_args
from stillflow.frameworks.estimator.spec import AVERAGE_LOSS_METRIC_KEY, LOSS_METRIC_KEY
from stillflow.frameworks.estimator.tpu import TPUEstimatorSpec as _TPUEstimatorSpec
