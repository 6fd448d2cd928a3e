"""`tf.data.Options`. Only the fusing of shuffle and repeat changes results; the rest tunes 1.15's runtime."""

import copy
import dataclasses
from typing import Any, Self

from stillflow.base.arguments import not_supported


class _Settings:
    """Every setting is None until it is given."""

    def merge(self, options: Self) -> Self:
        merged = copy.deepcopy(self)
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            mine, theirs = getattr(self, field.name), getattr(options, field.name)
            if isinstance(mine, _Settings):
                theirs = mine.merge(theirs)
            elif None not in (mine, theirs) and mine != theirs:
                raise ValueError(
                    f"Cannot merge incompatible values ({mine} and {theirs}) of option: {field.name}"
                )
            setattr(merged, field.name, mine if theirs is None else theirs)
        return merged

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dataclass_fields__:  # type: ignore[attr-defined]
            raise AttributeError(f"Cannot set the property {name} on {type(self).__name__}.")
        super().__setattr__(name, value)


@dataclasses.dataclass
class MapVectorizationOptions(_Settings):
    enabled: bool | None = None
    use_choose_fastest: bool | None = None


@dataclasses.dataclass
class OptimizationOptions(_Settings):
    apply_default_optimizations: bool | None = None
    autotune: bool | None = None
    autotune_algorithm: int | None = None
    autotune_buffers: bool | None = None
    autotune_cpu_budget: int | None = None
    filter_fusion: bool | None = None
    filter_with_random_uniform_fusion: bool | None = None
    hoist_random_uniform: bool | None = None
    map_and_batch_fusion: bool | None = None
    map_and_filter_fusion: bool | None = None
    map_fusion: bool | None = None
    map_parallelization: bool | None = None
    map_vectorization: MapVectorizationOptions = dataclasses.field(default_factory=MapVectorizationOptions)
    noop_elimination: bool | None = None
    parallel_batch: bool | None = None
    shuffle_and_repeat_fusion: bool | None = None

    def rewrites(self) -> list[str]:
        by_default = self.apply_default_optimizations is not False
        names = ["map_and_batch_fusion", "noop_elimination", "shuffle_and_repeat_fusion"]
        return [
            name for name in names if (by_default if getattr(self, name) is None else getattr(self, name))
        ]


@dataclasses.dataclass
class ThreadingOptions(_Settings):
    max_intra_op_parallelism: int | None = None
    private_threadpool_size: int | None = None


@dataclasses.dataclass
class DistributeOptions(_Settings):
    auto_shard: bool | None = None
    num_devices: int | None = None


@dataclasses.dataclass
class StatsOptions(_Settings):
    aggregator: Any = None
    counter_prefix: str | None = None
    latency_all_edges: bool | None = None
    prefix: str | None = None


class StatsAggregator:
    def __init__(self) -> None:
        not_supported("Collecting statistics on a dataset")


@dataclasses.dataclass
class Options(_Settings):
    experimental_deterministic: bool | None = None
    experimental_distribute: DistributeOptions = dataclasses.field(default_factory=DistributeOptions)
    experimental_optimization: OptimizationOptions = dataclasses.field(default_factory=OptimizationOptions)
    experimental_slack: bool | None = None
    experimental_stateful_whitelist: list[str] | None = None
    experimental_stats: StatsOptions = dataclasses.field(default_factory=StatsOptions)
    experimental_threading: ThreadingOptions = dataclasses.field(default_factory=ThreadingOptions)
