"""The default distribution strategy, with its one replica: what libraries find if none was set."""

import contextlib
import enum
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from stillflow.api.default_graph import colocate_with
from stillflow.api.grouping import group, identity
from stillflow.api.math.reductions import reduce_mean, reduce_sum
from stillflow.base import nest
from stillflow.graph.convert import constant
from stillflow.graph.tensor import Tensor

Function = Callable[..., Any]
Keywords = Mapping[str, Any] | None


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"


class _Mode(threading.local):
    is_cross_replica = False

    @contextlib.contextmanager
    def set(self, is_cross_replica: bool) -> Iterator[None]:
        before, self.is_cross_replica = self.is_cross_replica, is_cross_replica
        try:
            yield
        finally:
            self.is_cross_replica = before


_MODE = _Mode()


class StrategyExtended:
    def call_for_each_replica(self, fn: Function, args: Iterable[Any] = (), kwargs: Keywords = None) -> Any:
        with _MODE.set(False):
            return fn(*args, **(kwargs or {}))

    def reduce_to(self, reduce_op: Any, value: Any, destinations: Any) -> Any:
        return value

    def batch_reduce_to(self, reduce_op: Any, value_destination_pairs: Iterable[Any]) -> list[Any]:
        return [value for value, _ in value_destination_pairs]

    def update(
        self, var: Any, fn: Function, args: Iterable[Any] = (), kwargs: Keywords = None, group: bool = True
    ) -> Any:
        return self.update_non_slot(var, fn, (var, *args), kwargs, group)

    def update_non_slot(
        self,
        colocate_with: Any,
        fn: Function,
        args: Iterable[Any] = (),
        kwargs: Keywords = None,
        group: bool = True,
    ) -> Any:
        with self.colocate_vars_with(colocate_with):
            result = fn(*args, **(kwargs or {}))
        return result if group else nest.map_structure(lambda part: (part,), result)

    def colocate_vars_with(self, colocate_with_variable: Any) -> contextlib.AbstractContextManager[None]:
        return colocate_with(colocate_with_variable)

    def non_slot_devices(self, var_list: Iterable[Any]) -> Any:
        return min(var_list, key=lambda var: var.name)

    def read_var(self, v: Any) -> Tensor:
        return identity(v)

    def value_container(self, value: Any) -> Any:
        return value

    def variable_created_in_scope(self, v: Any) -> bool:
        return True


class DefaultStrategy:
    num_replicas_in_sync = 1
    extended = StrategyExtended()

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext(self)

    def experimental_run_v2(self, fn: Function, args: Iterable[Any] = (), kwargs: Keywords = None) -> Any:
        return self.extended.call_for_each_replica(fn, args, kwargs)

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        return (value,)

    unwrap = experimental_local_results

    def experimental_distribute_dataset(self, dataset: Any) -> Any:
        return dataset

    def reduce(self, reduce_op: Any, value: Any, axis: Any = None) -> Any:
        is_sum = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op) is ReduceOp.SUM
        if axis is None:
            return value
        return reduce_sum(value, axis) if is_sum else reduce_mean(value, axis)

    def group(self, value: Any, name: str | None = None) -> Any:
        parts = nest.flatten(value)
        return group(parts, name=name) if len(parts) != 1 or name else getattr(parts[0], "op", parts[0])


class ReplicaContext:
    num_replicas_in_sync = 1
    strategy = DefaultStrategy()

    @property
    def replica_id_in_sync_group(self) -> Tensor:
        return constant(0)

    def merge_call(self, merge_fn: Function, args: Iterable[Any] = (), kwargs: Keywords = None) -> Any:
        with _MODE.set(True):
            return merge_fn(self.strategy, *args, **(kwargs or {}))

    def all_reduce(self, reduce_op: Any, value: Any) -> Any:
        return value


_REPLICA = ReplicaContext()


def has_strategy() -> bool:
    return False


def get_strategy() -> DefaultStrategy:
    return _REPLICA.strategy


def in_cross_replica_context() -> bool:
    return _MODE.is_cross_replica


def get_replica_context() -> ReplicaContext | None:
    return None if _MODE.is_cross_replica else _REPLICA


def get_cross_replica_context() -> DefaultStrategy | None:
    return get_strategy() if _MODE.is_cross_replica else None


def skip_summary() -> bool:
    """Only replicas other than the first skip theirs."""
    return False
