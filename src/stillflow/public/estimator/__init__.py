"""`tf.estimator`."""

from stillflow.api.estimator.canned import (
    BaselineClassifier,
    BaselineEstimator,
    BaselineRegressor,
    DNNClassifier,
    DNNEstimator,
    DNNLinearCombinedClassifier,
    DNNLinearCombinedEstimator,
    DNNLinearCombinedRegressor,
    DNNRegressor,
    LinearClassifier,
    LinearEstimator,
    LinearRegressor,
)
from stillflow.api.estimator.estimator import Estimator, WarmStartSettings, add_metrics
from stillflow.api.estimator.example_specs import classifier_parse_example_spec, regressor_parse_example_spec
from stillflow.api.estimator.exporters import BestExporter, Exporter, FinalExporter, LatestExporter
from stillflow.api.estimator.run_config import RunConfig
from stillflow.api.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.api.estimator.tasks import EvalSpec, TrainSpec, train_and_evaluate
from stillflow.api.saving.vocabularies import VocabInfo
from stillflow.public import _lazy
from stillflow.public.train._hooks import *

__getattr__, __dir__ = _lazy.submodules(__name__)
