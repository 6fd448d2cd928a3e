from stillflow.api.queues.coordinator import Coordinator, LooperThread
from stillflow.api.train.adaptive import AdadeltaOptimizer, AdagradOptimizer, AdamOptimizer, RMSPropOptimizer
from stillflow.api.train.cluster import ClusterSpec, replica_device_setter
from stillflow.api.train.descent import GradientDescentOptimizer, MomentumOptimizer
from stillflow.api.train.moving_averages import ExponentialMovingAverage
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.train.regularized import (
    AdagradDAOptimizer,
    FtrlOptimizer,
    ProximalAdagradOptimizer,
    ProximalGradientDescentOptimizer,
)
from stillflow.api.train.schedules import (
    cosine_decay,
    cosine_decay_restarts,
    exponential_decay,
    inverse_time_decay,
    linear_cosine_decay,
    natural_exp_decay,
    noisy_linear_cosine_decay,
    piecewise_constant,
    polynomial_decay,
)
from stillflow.api.train.schedules import piecewise_constant as piecewise_constant_decay
from stillflow.api.train.server import Server
from stillflow.api.train.sync_replicas import SyncReplicasOptimizer
from stillflow.api.variables.global_step import (
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
    global_step,
)
from stillflow.base.protos import ClusterDef, JobDef, ServerDef
