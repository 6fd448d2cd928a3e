"""A loss that is NaN or infinite, and the first op that made it so."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stillflow.base import shapes
from stillflow.base.environment import is_on
from stillflow.diagnostics.graphs import before_rearranging, located, variable_behind
from stillflow.diagnostics.history import History, Step, Write
from stillflow.diagnostics.silent import hazards
from stillflow.diagnostics.silent.warning import is_wanted
from stillflow.diagnostics.silent.watcher import Watcher
from stillflow.graph.inference import VARIABLE_TYPES, constant_value
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import upstream

# A training step overwrites the weights that it failed on, so the first steps are run with a copy put
# aside. This bounds the bytes that a session copies in all, and a variable counts for a minimum.
_COPY_BUDGET = 32 << 20
_COST_OF_A_COPY = 16 << 10


class _Moment(NamedTuple):
    """A run, with all that is needed to repeat it."""

    step: Step
    number: int
    feeds: Mapping[Any, Any]
    variables: dict[Operation, np.ndarray]


class _Finding(NamedTuple):
    op: Operation
    what: str
    fix: str


def _is_bad(value: Any) -> bool:
    array = np.asarray(value)
    return array.dtype.kind in "fc" and not np.isfinite(array).all()


def _first_bad(value: Any) -> str:
    array = np.asarray(value)
    index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
    return f"{array[index]}" + f" at {list(index)}" * bool(index)


def _bad_feed(feeds: Mapping[Any, Any], among: Iterable[Operation]) -> _Finding | None:
    read = {x for op in among for x in op.inputs}
    for tensor, value in feeds.items():
        if (
            tensor in read
            and tensor.dtype.is_floating
            and _is_bad(array := np.asarray(value, tensor.dtype.numpy))
        ):
            what = f"The value fed to {tensor.op.name} holds {_first_bad(array)}."
            return _Finding(
                tensor.op,
                what,
                "fill in or drop the missing values, and check any scaling for a division by 0.",
            )
    return None


class NonFiniteLoss(Watcher):
    kind = "nan"

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.is_recording = is_wanted(self.kind) and not history.session.is_shared
        self._budget = math.inf if is_on("STILLFLOW_TRACE_NAN") else _COPY_BUDGET
        self._healthy: _Moment | None = None
        """The last training run that started from finite variables."""

    def record(self, step: Step, feeds: Mapping[Any, Any]) -> None:
        self._budget -= sum(
            4 * (shapes.size_of(op.attrs["shape"]) or 0) + _COST_OF_A_COPY for op in step.variables
        )
        self.is_recording = False
        if self._budget < 0:
            self._healthy = None
            return
        variables = self.history.session.copy_variables(step.variables)
        if not any(map(_is_bad, variables.values())):
            self._healthy, self.is_recording = _Moment(step, step.runs + 1, feeds, variables), True

    def explain(self, step: Step, position: int, feeds: Mapping[Any, Any], value: Any) -> None:
        loss = step.fetches[position]
        finding = _Finding(loss.op, "", "lower the learning rate, and check the data.")
        try:
            finding = self._find(step, loss, feeds)
        finally:
            self.is_recording, self._healthy = False, None
            shown = "NaN" if math.isnan(value) else value
            self.warn(
                finding.op.origin,
                f"The loss {loss.op.name} is {shown} in run {step.runs}. {finding.what}",
                finding.fix,
            )

    def _find(self, step: Step, loss: Tensor, feeds: Mapping[Any, Any]) -> _Finding:
        needed = list(upstream([loss.op], feeds))
        healthy = self._healthy
        if healthy is not None and healthy.step is step and healthy.number == step.runs:
            now = healthy
        else:
            variables = self.history.session.copy_variables(op for op in needed if op.type in VARIABLE_TYPES)
            now = _Moment(step, step.runs, feeds, variables)
        spoiled = [op for op, value in now.variables.items() if _is_bad(value)]
        if not spoiled:
            found = self._trace(now, [loss])
        elif not self.history.has_trained:
            source = self.history.restored.get(spoiled[0], "its initializer")
            what = f"{spoiled[0].name} came from {source} with {_first_bad(now.variables[spoiled[0]])}."
            found = _Finding(
                spoiled[0], what, "start from values that are finite, such as an earlier checkpoint."
            )
        elif healthy is not None and (
            found := self._trace(healthy, list(healthy.step.writes[Write.UPDATE].values()))
        ):
            found = found._replace(what=f"Training step {healthy.number} spoiled the weights. {found.what}")
        else:
            found = None
        return found or _bad_feed(feeds, needed) or _Finding(*hazards.suspect(loss, needed))

    def _trace(self, moment: _Moment, ends: Sequence[Any]) -> _Finding | None:
        """Repeats the run, and finds the earliest op from which bad values lead to one of `ends`."""
        bad: dict[Operation, tuple[Sequence[Any], Any]] = {}
        seen: set[Operation] = set()

        def observe(op: Operation, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            # What a TensorArray or a stack holds does not show in its ops' outputs.
            if not op.type.startswith(("TensorArray", "Stack")):
                seen.add(op)
                if op not in bad and (output := next(filter(_is_bad, outputs), None)) is not None:
                    bad[op] = inputs, output

        self.history.session.replay(ends, moment.feeds, moment.variables, observe)
        starts = [x.op if isinstance(x, Tensor) else x for x in ends]
        tainted = set(upstream(starts, moment.feeds, lambda op: op in bad or op not in seen))
        op = next((op for op in bad if op in tainted), None)
        if op is None:
            return None
        inputs, output = bad[op]
        for tensor, value in zip(op.inputs, inputs):
            if _is_bad(value):
                source = variable_behind(tensor) or before_rearranging(tensor).op
                # The planner works out ops on constants beforehand, so the replay did not see this one.
                operands = [constant_value(x) for x in source.inputs]
                if operands and not any(x is None or _is_bad(x) for x in operands):
                    return self._blame(source, operands, value)
                what = f"{located(source)} holds {_first_bad(value)}."
                return _bad_feed(moment.feeds, tainted) or _Finding(
                    source, what, "check where that value comes from."
                )
        return self._blame(op, inputs, output)

    def _blame(self, op: Operation, inputs: Sequence[Any], output: Any) -> _Finding:
        gradient = re.search(r"gradients(?:_\d+)?/(.+?)_grad(?:_\d+)?/", op.name)
        forward = gradient and op.graph.find_operation(gradient[1])
        made = _first_bad(output).partition(" ")[0]
        if forward and not hazards.is_huge(inputs):
            what = f"The gradient of {located(forward)} gave {made}, as it does where the op's input is zero."
            return _Finding(forward, what, hazards.fix_for(forward))
        reason, fix = hazards.reason(op, inputs)
        return _Finding(forward or op, f"The first op to give {made} was {located(op)}: {reason}.", fix)
