"""TPUEstimator and its companions, for programs that are written for a TPU but can run without one."""

import collections
import contextlib
from collections.abc import Callable
from typing import Any, NoReturn, Self

from stillflow.api.math.casts import cast
from stillflow.api.train.hook import SessionRunArgs, SessionRunContext, SessionRunHook
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.variables.scope import variable_scope
from stillflow.base import dtypes
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.run_config import RunConfig as BaseRunConfig
from stillflow.frameworks.estimator.spec import EstimatorSpec, ModeKeys


def no_tpu(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "Running on a TPU is not supported by Stillflow. Give TPUEstimator use_tpu=False, and name no TPU "
        "(most programs have flags such as --use_tpu=false), to train the same model on this machine."
    )


class TpuContext:
    """Libraries ask it whether they are building for a TPU."""

    number_of_shards = None


def get_tpu_context() -> TpuContext:
    return TpuContext()


def outside_compilation(computation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Off a TPU, all is on the host already."""
    return computation(*args, **kwargs)


class InputPipelineConfig:
    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


TPUConfig = collections.namedtuple(
    "TPUConfig",
    "iterations_per_loop num_shards num_cores_per_replica per_host_input_for_training tpu_job_name "
    "initial_infeed_sleep_secs input_partition_dims eval_training_input_configuration "
    "experimental_host_call_every_n_steps",
    defaults=(
        2,
        None,
        None,
        InputPipelineConfig.PER_HOST_V1,
        None,
        None,
        None,
        InputPipelineConfig.PER_HOST_V1,
        1,
    ),
)


class RunConfig(BaseRunConfig):
    def __init__(
        self,
        tpu_config: Any = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> None:
        if cluster is not None:
            no_tpu()
        super().__init__(**kwargs)
        self._tpu_config, self._cluster = tpu_config or TPUConfig(), None
        self._master = self.master if master is None else master
        self._evaluation_master = (
            (self.evaluation_master or master or "") if evaluation_master is None else evaluation_master
        )

    def replace(self, **kwargs: Any) -> Self:
        tpu_config = kwargs.pop("tpu_config", self._tpu_config)
        changed = super().replace(**kwargs)
        changed._tpu_config = tpu_config
        return changed


class _AlsoRun(SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._fetches)


def _called(what: str, call: Any) -> Any:
    if not isinstance(call, (tuple, list)) or len(call) != 2 or not callable(call[0]):
        raise ValueError(f"{what} should be a function and a list or dict of its tensors, not {call!r}.")
    function, tensors = call
    return function(**tensors) if isinstance(tensors, dict) else function(*tensors)


class TPUEstimatorSpec(
    collections.namedtuple(
        "TPUEstimatorSpec",
        "mode predictions loss train_op eval_metrics export_outputs scaffold_fn host_call training_hooks "
        "evaluation_hooks prediction_hooks",
        defaults=(None, None, None, None, None, None, None, None, None, None),
    )
):
    def as_estimator_spec(self) -> EstimatorSpec:
        host = [] if self.host_call is None else [_AlsoRun(_called("host_call", self.host_call))]
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            None if self.eval_metrics is None else _called("eval_metrics", self.eval_metrics),
            self.export_outputs,
            training_hooks=[*host, *(self.training_hooks or ())],
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            evaluation_hooks=[*host, *(self.evaluation_hooks or ())],
            prediction_hooks=[*host, *(self.prediction_hooks or ())],
        )


class TPUEstimator(Estimator):
    """An Estimator that tells its functions the batch size, in `params`."""

    def __init__(
        self,
        model_fn: Any = None,
        model_dir: Any = None,
        config: Any = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
        embedding_config_spec: Any = None,
        export_saved_model_api_version: Any = None,
    ) -> None:
        if use_tpu or not export_to_cpu or embedding_config_spec is not None:
            no_tpu()
        if not isinstance(config, RunConfig):
            raise ValueError("`config` must be provided with type `tpu_config.RunConfig`")
        if params is not None and "batch_size" in params:
            raise ValueError("'batch_size' is a reserved key of params, which TPUEstimator fills in.")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        self._batch_sizes: dict[str | None, int | None] = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }

    def _params_for(self, mode: str | None) -> Any:
        params = self.params
        for name, value in {"use_tpu": False, "batch_size": self._batch_sizes.get(mode)}.items():
            if value is None:
                continue
            if hasattr(params, "add_hparam"):
                (params.set_hparam if name in params else params.add_hparam)(name, value)
            else:
                params[name] = value
        return params

    def _as_spec(self, result: Any, mode: str) -> EstimatorSpec:
        return super()._as_spec(
            result.as_estimator_spec() if isinstance(result, TPUEstimatorSpec) else result, mode
        )


class CrossShardOptimizer(Optimizer):
    """With one shard there is nothing to add up, so it passes everything on."""

    def __init__(
        self,
        opt: Optimizer,
        reduction: str = "weighted_mean",
        name: str = "CrossShardOptimizer",
        group_assignment: Any = None,
    ) -> None:
        if reduction not in ("weighted_mean", "weighted_sum"):
            raise ValueError(f"Unsupported reduction: {reduction}.")
        super().__init__(False, name)
        for method in ("compute_gradients", "apply_gradients", "get_slot", "get_slot_names", "variables"):
            setattr(self, method, getattr(opt, method))


def _float32_storage(getter: Callable[..., Any], *args: Any, dtype: Any = None, **kwargs: Any) -> Any:
    if dtype != dtypes.bfloat16:
        return getter(*args, dtype=dtype, **kwargs)
    return cast(getter(*args, dtype=dtypes.float32, **kwargs), dtypes.bfloat16)


def bfloat16_scope() -> contextlib.AbstractContextManager[Any]:
    """Variables that are asked for as bfloat16 are stored as float32."""
    return variable_scope("", custom_getter=_float32_storage)
