"""`tf.estimator`."""

from stillflow.api.saving.vocabularies import VocabInfo
from stillflow.frameworks.estimator.canned import (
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
from stillflow.frameworks.estimator.estimator import Estimator, WarmStartSettings, add_metrics
from stillflow.frameworks.estimator.example_specs import (
    classifier_parse_example_spec,
    regressor_parse_example_spec,
)
from stillflow.frameworks.estimator.exporters import BestExporter, Exporter, FinalExporter, LatestExporter
from stillflow.frameworks.estimator.keras_heads import (
    BinaryClassHead,
    Head,
    LogisticRegressionHead,
    MultiClassHead,
    MultiHead,
    MultiLabelHead,
    PoissonRegressionHead,
    RegressionHead,
)
from stillflow.frameworks.estimator.run_config import RunConfig
from stillflow.frameworks.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.frameworks.estimator.tasks import EvalSpec, TrainSpec, train_and_evaluate
from stillflow.public import _lazy
from stillflow.public.train._hooks import *

__getattr__, __dir__ = _lazy.submodules(__name__)
