"""`tf.contrib.estimator`."""

from stillflow.api.estimator.canned import (
    BaselineEstimator,
    DNNEstimator,
    DNNLinearCombinedEstimator,
    LinearEstimator,
)
from stillflow.api.estimator.early_stopping import read_eval_metrics
from stillflow.api.estimator.estimator import add_metrics
from stillflow.api.estimator.heads import BinaryHead as binary_classification_head
from stillflow.api.estimator.heads import MultiClassHead as multi_class_head
from stillflow.api.estimator.heads import RegressionHead as regression_head
from stillflow.public.estimator.experimental import *
