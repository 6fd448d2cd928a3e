"""The modules of the canned Estimators, below `tensorflow.python.estimator.canned`."""

from stillflow.frameworks.estimator.canned_models import combined_spec as _dnn_linear_combined_model_fn
from stillflow.frameworks.estimator.canned_models import (
    dnn_logit_fn_builder,
    get_optimizer_instance,
    linear_logit_fn_builder,
)
from stillflow.frameworks.estimator.canned_models import dnn_logit_fn_builder as _dnn_logit_fn_builder
from stillflow.frameworks.estimator.canned_models import dnn_spec as _dnn_model_fn
from stillflow.frameworks.estimator.canned_models import linear_logit_fn_builder as _linear_logit_fn_builder
from stillflow.frameworks.estimator.canned_models import linear_spec as _linear_model_fn
from stillflow.frameworks.estimator.canned_models import summarize_layer as _add_hidden_layer_summary
from stillflow.frameworks.estimator.canned_models import summarize_layer as _add_layer_summary
from stillflow.frameworks.estimator.keys import MetricKeys, PredictionKeys
from stillflow.frameworks.keras.optimizers.by_name import get_optimizer_instance_v2
