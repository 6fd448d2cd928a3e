"""`tensorflow.python.estimator.canned.head`."""

from stillflow.api.saved_model.constants import DEFAULT_SERVING_SIGNATURE_DEF_KEY as _DEFAULT_SERVING_KEY
from stillflow.frameworks.estimator.head import Head as _Head
from stillflow.frameworks.estimator.head import LossSpec
from stillflow.frameworks.estimator.head import checked_labels as _check_dense_labels_match_logits_and_reshape
from stillflow.frameworks.estimator.head import checked_logits as _check_logits_final_dim
from stillflow.frameworks.estimator.head import checked_weights as _get_weights_and_check_match_logits
from stillflow.frameworks.estimator.head import summary_key as _summary_key
from stillflow.frameworks.estimator.head import with_update_ops as _append_update_ops
from stillflow.frameworks.estimator.heads import BinaryHead as _BinaryLogisticHeadWithSigmoidCrossEntropyLoss
from stillflow.frameworks.estimator.heads import (
    BinaryHead as _binary_logistic_head_with_sigmoid_cross_entropy_loss,
)
from stillflow.frameworks.estimator.heads import MultiClassHead as _MultiClassHeadWithSoftmaxCrossEntropyLoss
from stillflow.frameworks.estimator.heads import (
    MultiClassHead as _multi_class_head_with_softmax_cross_entropy_loss,
)
from stillflow.frameworks.estimator.heads import RegressionHead as _RegressionHeadWithMeanSquaredErrorLoss
from stillflow.frameworks.estimator.heads import classifier_head as _binary_logistic_or_multi_class_head
from stillflow.frameworks.estimator.heads import summing_regression_head as _regression_head
from stillflow.frameworks.estimator.heads import (
    summing_regression_head as _regression_head_with_mean_squared_error_loss,
)

_CLASSIFY_SERVING_KEY = "classification"
_REGRESS_SERVING_KEY = "regression"
_PREDICT_SERVING_KEY = "predict"
