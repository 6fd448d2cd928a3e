from stillflow.api.replicas import (
    ReduceOp,
    ReplicaContext,
    StrategyExtended,
    get_replica_context,
    get_strategy,
    has_strategy,
    in_cross_replica_context,
)
from stillflow.api.train.server import Server
