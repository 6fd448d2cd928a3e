"""What a profile counts and shows, as a dictionary."""

import copy
from collections.abc import Sequence
from typing import Any, Self

Options = dict[str, Any]

_THRESHOLDS = ("bytes", "float_ops", "micros", "occurrence", "params")
# A node must match one pattern of each of the first, and none of the second.
_INCLUDING, _EXCLUDING = ("account_type", "show_name", "start_name"), ("hide_name", "trim_name")


def _unfiltered() -> Options:
    """Lets every node of every step through."""
    thresholds = {f"min_{measure}": 0 for measure in _THRESHOLDS}
    patterns: Options = {f"{kind}_regexes": [".*"] for kind in _INCLUDING} | {
        f"{kind}_regexes": [] for kind in _EXCLUDING
    }
    return {**thresholds, **patterns, "max_depth": 10000, "step": -1}


def _options(**changes: Any) -> Options:
    report = {"select": ["micros"], "order_by": "name", "output": "stdout", "account_displayed_op_only": True}
    return _unfiltered() | report | changes


class ProfileOptionBuilder:
    def __init__(self, options: Options | None = None) -> None:
        plain = _options(max_depth=100, account_displayed_op_only=False)
        self._options = plain if options is None else copy.deepcopy(options)

    @staticmethod
    def trainable_variables_parameter() -> Options:
        return _options(account_type_regexes=["_trainable_variables"], select=["params"])

    @staticmethod
    def float_operation() -> Options:
        return _options(min_float_ops=1, order_by="float_ops", select=["float_ops"])

    @staticmethod
    def time_and_memory(
        min_micros: int = 1,
        min_bytes: int = 1,
        min_accelerator_micros: int = 0,
        min_cpu_micros: int = 0,
        min_peak_bytes: int = 0,
        min_residual_bytes: int = 0,
        min_output_bytes: int = 0,
    ) -> Options:
        builder = ProfileOptionBuilder(_options(order_by="micros", select=["micros", "bytes"]))
        builder.with_min_memory(min_bytes, min_peak_bytes, min_residual_bytes, min_output_bytes)
        return builder.with_min_execution_time(min_micros, min_accelerator_micros, min_cpu_micros).build()

    def build(self) -> Options:
        return copy.deepcopy(self._options)

    def _set(self, **changes: Any) -> Self:
        self._options |= {key: copy.copy(value) for key, value in changes.items() if value is not None}
        return self

    def with_max_depth(self, max_depth: int) -> Self:
        return self._set(max_depth=max_depth)

    def with_min_memory(
        self,
        min_bytes: int = 0,
        min_peak_bytes: int = 0,
        min_residual_bytes: int = 0,
        min_output_bytes: int = 0,
    ) -> Self:
        self._set(min_bytes=min_bytes, min_peak_bytes=min_peak_bytes)
        return self._set(min_residual_bytes=min_residual_bytes, min_output_bytes=min_output_bytes)

    def with_min_execution_time(
        self, min_micros: int = 0, min_accelerator_micros: int = 0, min_cpu_micros: int = 0
    ) -> Self:
        self._set(min_micros=min_micros, min_cpu_micros=min_cpu_micros)
        return self._set(min_accelerator_micros=min_accelerator_micros)

    def with_min_parameters(self, min_params: int) -> Self:
        return self._set(min_params=min_params)

    def with_min_occurrence(self, min_occurrence: int) -> Self:
        return self._set(min_occurrence=min_occurrence)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        return self._set(min_float_ops=min_float_ops)

    def with_accounted_types(self, account_type_regexes: Sequence[str]) -> Self:
        return self._set(account_type_regexes=account_type_regexes)

    def with_node_names(
        self,
        start_name_regexes: Sequence[str] | None = None,
        show_name_regexes: Sequence[str] | None = None,
        hide_name_regexes: Sequence[str] | None = None,
        trim_name_regexes: Sequence[str] | None = None,
    ) -> Self:
        self._set(start_name_regexes=start_name_regexes, show_name_regexes=show_name_regexes)
        return self._set(hide_name_regexes=hide_name_regexes, trim_name_regexes=trim_name_regexes)

    def account_displayed_op_only(self, is_true: bool) -> Self:
        return self._set(account_displayed_op_only=is_true)

    def with_empty_output(self) -> Self:
        return self._set(output="none")

    def with_stdout_output(self) -> Self:
        return self._set(output="stdout")

    def with_file_output(self, outfile: str) -> Self:
        return self._set(output=f"file:outfile={outfile}")

    def with_timeline_output(self, timeline_file: str) -> Self:
        return self._set(output=f"timeline:outfile={timeline_file}")

    def with_pprof_output(self, pprof_file: str) -> Self:
        return self._set(output=f"pprof:outfile={pprof_file}")

    def order_by(self, attribute: str) -> Self:
        return self._set(order_by=attribute)

    def select(self, attributes: Sequence[str]) -> Self:
        return self._set(select=attributes)

    def with_step(self, step: int) -> Self:
        return self._set(step=step)


def completed(options: Options) -> Options:
    """With what is left out filled in, so that it excludes nothing."""
    return _options(max_depth=10, account_displayed_op_only=False, select=[]) | options


def _for_tfprof(options: Options) -> Options:
    return {key: options[key] for key in options if key not in ("min_occurrence", "step")} | {
        "dump_to_file": ""
    }


TRAINABLE_VARS_PARAMS_STAT_OPTIONS = _for_tfprof(ProfileOptionBuilder.trainable_variables_parameter())
FLOAT_OPS_OPTIONS = _for_tfprof(ProfileOptionBuilder.float_operation())
PRINT_ALL_TIMING_MEMORY = _for_tfprof(_options(min_bytes=1, min_micros=1, select=["micros", "bytes"]))
