"""The modules directly below `tensorflow.python.estimator`."""

from stillflow.frameworks.estimator.calling import call_logit_fn, fn_args
from stillflow.frameworks.estimator.estimator import Estimator as EstimatorV2
from stillflow.frameworks.estimator.estimator import (
    completed_config as maybe_overwrite_model_dir_and_session_config,
)
from stillflow.frameworks.estimator.estimator import verify_model_fn_args
from stillflow.frameworks.estimator.sessions import IteratorInitializer as _DatasetInitializerHook
from stillflow.frameworks.estimator.sessions import parse_input_fn_result, parse_iterator_result
from stillflow.frameworks.estimator.spec import checked_hooks as _validate_estimator_spec_hooks
