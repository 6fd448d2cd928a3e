from stillflow.public.contrib import cluster_resolver
from stillflow.public.distribute import (
    ReduceOp,
    ReplicaContext,
    Server,
    get_replica_context,
    get_strategy,
    has_strategy,
    in_cross_replica_context,
)
