"""The names that `tf.contrib.learn` had for what `tf.estimator` took over."""

from typing import Any

from stillflow.api.train.hook import SessionRunHook
from stillflow.base import protos
from stillflow.base.arguments import not_supported
from stillflow.frameworks.estimator import run_config, spec


class ModeKeys:
    TRAIN, EVAL, INFER = spec.ModeKeys.TRAIN, spec.ModeKeys.EVAL, spec.ModeKeys.PREDICT

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in (cls.TRAIN, cls.EVAL, cls.INFER):
            raise ValueError(f"Invalid mode {key}.")


class RunConfig(run_config.RunConfig):
    def __init__(
        self,
        master: str | None = None,
        num_cores: int = 0,
        log_device_placement: bool = False,
        gpu_memory_fraction: float = 1,
        tf_random_seed: int | None = None,
        save_summary_steps: int | None = 100,
        save_checkpoints_secs: Any = run_config.USE_DEFAULT,
        save_checkpoints_steps: int | None = None,
        keep_checkpoint_max: int = 5,
        keep_checkpoint_every_n_hours: float = 10000,
        log_step_count_steps: int | None = 100,
        protocol: str | None = None,
        evaluation_master: str = "",
        model_dir: Any = None,
        session_config: Any = None,
        session_creation_timeout_secs: float = 7200,
    ) -> None:
        periods = (save_checkpoints_steps or run_config.USE_DEFAULT, save_checkpoints_secs)
        kept = (keep_checkpoint_max, keep_checkpoint_every_n_hours)
        super().__init__(
            model_dir,
            tf_random_seed,
            save_summary_steps,
            *periods,
            session_config,
            *kept,
            log_step_count_steps,
        )
        self._change({"protocol": protocol, "session_creation_timeout_secs": session_creation_timeout_secs})
        self._master, self._evaluation_master = master or self.master, evaluation_master
        self._tf_config = protos.ConfigProto(
            log_device_placement=log_device_placement,
            inter_op_parallelism_threads=num_cores,
            intra_op_parallelism_threads=num_cores,
            gpu_options={"per_process_gpu_memory_fraction": gpu_memory_fraction},
        )


def replace_monitors_with_hooks(monitors_or_hooks: Any, estimator: Any) -> list[SessionRunHook]:
    hooks = list(monitors_or_hooks or ())
    if others := [one for one in hooks if not isinstance(one, SessionRunHook)]:
        not_supported(f"A monitor of contrib.learn in place of a SessionRunHook ({others[0]!r})")
    return hooks
