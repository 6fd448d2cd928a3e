"""`tf.contrib.opt`."""

from stillflow.api.train.contrib.adam_variants import AdaMaxOptimizer, LazyAdamOptimizer, NadamOptimizer
from stillflow.api.train.contrib.external import ExternalOptimizerInterface, ScipyOptimizerInterface
from stillflow.api.train.contrib.momentum_variants import AddSignOptimizer, LARSOptimizer, PowerSignOptimizer
from stillflow.api.train.contrib.weight_decay import (
    AdamWOptimizer,
    DecoupledWeightDecayExtension,
    MomentumWOptimizer,
    extend_with_decoupled_weight_decay,
)
from stillflow.api.train.contrib.wrappers import MovingAverageOptimizer, VariableClippingOptimizer
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
