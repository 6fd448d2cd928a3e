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
from stillflow.public.contrib import cluster_resolver
