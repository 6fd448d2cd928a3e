"""Profiles a graph, alone or with traced runs."""

import os
from typing import Any

from stillflow.api.timeline import Timeline
from stillflow.base import files, protos
from stillflow.base.arguments import not_supported
from stillflow.base.named import named
from stillflow.frameworks.profiler import reports, views
from stillflow.frameworks.profiler.entries import gather, merge_default_with_oplog
from stillflow.frameworks.profiler.options import Options, ProfileOptionBuilder, completed
from stillflow.graph.graph import Graph, get_default_graph

_CHECKERS = ("ExpensiveOperationChecker", "AcceleratorUtilizationChecker", "JobChecker", "OperationChecker")
ALL_ADVICE: dict[str, Options] = {name: {} for name in _CHECKERS}
_COMMANDS = ("scope", "op", "graph", "code")


class Profiler:
    def __init__(self, graph: Graph | None = None, op_log: Any = None) -> None:
        self._graph = graph or get_default_graph()
        self._op_log = op_log
        self._runs: dict[int, Any] = {}

    def add_step(self, step: int, run_meta: Any) -> None:
        """Keeps a copy, since programs use one message for all their runs."""
        self._runs.setdefault(int(step), protos.RunMetadata()).MergeFrom(run_meta)

    def _runs_of(self, step: int) -> dict[int, Any]:
        return (
            self._runs if step < 0 else {number: run for number, run in self._runs.items() if number == step}
        )

    def _rows(self, command: str, options: Options) -> views.Row:
        entries = gather(self._graph, self._runs_of(options["step"]).values(), self._op_log)
        return views.by_type(entries, options) if command == "op" else views.tree(command, entries, options)

    def _output(self, text: str, options: Options) -> None:
        kind, _, path = options["output"].partition(":outfile=")
        if options.get("dump_to_file"):
            kind, path = "file", options["dump_to_file"]
        if kind == "stdout":
            print(f"{'Model Analysis Report':=^61}\n{text}\n{'End of Report':=^61}")
        elif kind == "file":
            files.write_atomically(path, text)
        elif kind == "timeline":
            for step, run in self._runs_of(options["step"]).items():
                trace = Timeline(run.step_stats).generate_chrome_trace_format()
                files.write_atomically(f"{path}_{step}", trace)
        elif kind not in ("none", ""):
            not_supported(f"The profiler's output {kind!r}")

    def _profile(self, command: str, options: Options) -> Any:
        if command not in _COMMANDS:
            raise ValueError(f"cmd must be one of {_COMMANDS}, not {command!r}.")
        options = completed(options)
        if "tensor_value" in options["select"]:
            not_supported("Showing tensor values in a profile")
        root = self._rows(command, options)
        self._output(reports.as_text(root, command == "op", options["select"]), options)
        return reports.as_message(root, is_grouped=command in ("op", "code"))

    def profile_python(self, options: Options) -> Any:
        return self._profile("code", options)

    def profile_operations(self, options: Options) -> Any:
        return self._profile("op", options)

    def profile_name_scope(self, options: Options) -> Any:
        return self._profile("scope", options)

    def profile_graph(self, options: Options) -> Any:
        return self._profile("graph", options)

    def advise(self, options: dict[str, Options]) -> Any:
        """Only the check for expensive ops has anything to say: the others are about 1.15's own runtime."""
        advice = protos.AdviceProto(checkers={name: {} for name in options or ()})
        if _CHECKERS[0] in advice.checkers:
            row = self._rows(
                "op", completed(ProfileOptionBuilder.time_and_memory(min_bytes=0) | {"max_depth": 3})
            )
            found = advice.checkers[_CHECKERS[0]].reports
            while row.children:
                (row,) = row.children
                time = reports.amount("micros", row.own["exec_micros"])
                found.append(f"top {len(found) + 1} operation type: {row.name}, total: {time}")
            print(f"{_CHECKERS[0]}:", *found, sep="\n")
        return advice

    def serialize_to_string(self) -> bytes:
        not_supported("Writing a profile for the tfprof command")


def _profiler(graph: Graph | None, run_meta: Any, op_log: Any = None) -> Profiler:
    profiler = Profiler(graph, op_log)
    if run_meta is not None:
        profiler.add_step(0, run_meta)
    return profiler


def profile(
    graph: Graph | None = None, run_meta: Any = None, op_log: Any = None, cmd: str = "scope", options: Any = 0
) -> Any:
    options = ProfileOptionBuilder.trainable_variables_parameter() if options == 0 else options
    return _profiler(graph, run_meta, op_log)._profile(cmd, options)


def advise(graph: Graph | None = None, run_meta: Any = None, options: Any = 0) -> Any:
    return _profiler(graph, run_meta).advise(ALL_ADVICE if options == 0 else options)


def write_op_log(
    graph: Graph | None, log_dir: str, op_log: Any = None, run_meta: Any = None, add_trace: bool = True
) -> None:
    merged = merge_default_with_oplog(graph or get_default_graph(), op_log, run_meta, add_trace)
    files.write_atomically(os.path.join(log_dir, "tfprof_log"), merged.SerializeToString())


def print_model_analysis(
    graph: Graph, run_meta: Any = None, op_log: Any = None, tfprof_cmd: str = "scope", tfprof_options: Any = 0
) -> Any:
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)


@named("advise")
def tfprof_advise(graph: Graph, run_meta: Any = None, tfprof_options: Any = 0) -> Any:
    return advise(graph, run_meta, tfprof_options)
