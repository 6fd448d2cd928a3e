"""`tf.contrib.estimator`."""

from stillflow.frameworks.estimator.canned import (
    BaselineEstimator,
    DNNEstimator,
    DNNLinearCombinedEstimator,
    LinearEstimator,
)
from stillflow.frameworks.estimator.early_stopping import read_eval_metrics
from stillflow.frameworks.estimator.estimator import add_metrics
from stillflow.frameworks.estimator.heads import BinaryHead as binary_classification_head
from stillflow.frameworks.estimator.heads import MultiClassHead as multi_class_head
from stillflow.frameworks.estimator.heads import RegressionHead as regression_head
from stillflow.public.estimator.experimental import *
