"""Batch normalization whose moving statistics are never updated."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stillflow.base.wording import listing
from stillflow.diagnostics.graphs import located, variables_in
from stillflow.diagnostics.history import History, Step, Write, kind_of_write, written_variable
from stillflow.diagnostics.silent.watcher import Observer, Watcher
from stillflow.graph.inference import constant_value, source_of
from stillflow.graph.keys import GraphKeys
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import upstream

_STATISTIC = re.compile(r"(moving|running|pop(ulation)?)_mean(_\d+)?$")
_PASSING = ("Identity", "ReadVariableOp", "Switch", "RefSwitch", "Reshape", "Cast")
_MOMENTS = ("FusedBatchNorm", "Mean", "Squeeze", "Merge")
_BOOKKEEPING = ("Assign", "Save", "IsVariableInitialized", "VarIsInitializedOp")
# A moving average takes up to three ops to reach its variable: subtract, scale, assign.
_UPKEEP_DEPTH = 3
_FEWEST_STEPS = 3
_MANY_STEPS = 500
_FIX = (
    "make the training op depend on the updates: build it inside "
    "`with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):`."
)


def _users(variable: Operation) -> list[Operation]:
    users, pending = [], list(variable.outputs[0].readers)
    for op in pending:
        if op.type in _PASSING:
            pending += [reader for output in op.outputs for reader in output.readers]
        else:
            users.append(op)
    return users


def _updates(variable: Operation) -> list[Operation]:
    writers = (op for op in _users(variable) if written_variable(op) is variable)
    return [op for op in writers if kind_of_write(op, variable) is Write.UPDATE]


def _only_keeps(op: Operation, depth: int = _UPKEEP_DEPTH) -> bool:
    """Whether all that comes of an op is stored, averaged into another variable, saved or summarized."""
    if op.type.startswith(_BOOKKEEPING) or op.type.endswith("Summary") or "AssignMovingAvg" in op.name:
        return True
    readers = [reader for output in op.outputs for reader in output.readers]
    return bool(depth and readers) and all(_only_keeps(reader, depth - 1) for reader in readers)


def _inference_users(variable: Operation) -> list[Operation]:
    """The ops that normalize with the statistic."""
    return [op for op in _users(variable) if not _only_keeps(op)]


def _flags(ops: list[Operation]) -> set[Tensor]:
    """What the branches around these ops are chosen by."""
    return {source_of(op.inputs[1]) for op in ops if op.type in ("Switch", "RefSwitch")}


def _is_set(flag: Tensor, feeds: Mapping[Any, Any]) -> bool | None:
    if flag not in feeds and flag.op.type == "PlaceholderWithDefault":
        flag = flag.op.inputs[0]
    value = feeds[flag] if flag in feeds else constant_value(flag)
    return None if value is None else bool(value)


@dataclass
class _Neglect:
    train_op: Operation
    flags: set[Tensor]
    steps: int = 0


class StaleStatistics(Watcher):
    """A model that always normalizes by the batch, as many GANs do, never needs them and is left alone."""

    kind = "batchnorm"

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._neglected: dict[Operation, _Neglect] = {}

    def observer(self, step: Step) -> Observer | None:
        if step.trained:
            return self._training(step)
        used = [op for op in step.variables if op in step.used and _STATISTIC.search(op.name)]
        used = [op for op in used if op not in step.writes[Write.UPDATE] and _inference_users(op)]
        return self._inference(step, used) if used else None

    def _training(self, step: Step) -> Observer | None:
        train_op = step.writes[Write.UPDATE][step.trained[0]]
        found = {}
        for variable in variables_in(self.history.graph, GraphKeys.GLOBAL_VARIABLES):
            if _STATISTIC.search(variable.name) and variable not in step.writes[Write.UPDATE]:
                for update in _updates(variable):
                    own = list(upstream([update], goes_past=lambda op: op not in step.ops))
                    if any(op in step.ops and op.type.startswith(_MOMENTS) for op in own):
                        found[variable] = self._neglected.setdefault(
                            variable, _Neglect(train_op, _flags(own))
                        )
        if not found:
            return None

        def observe(feeds: Mapping[Any, Any], results: Any) -> bool:
            stale = self._stale(list(found))
            for variable in stale:
                found[variable].steps += all(_is_set(flag, feeds) for flag in found[variable].flags)
            if step.runs < _MANY_STEPS:
                return bool(stale)
            self._warn_of([op for op in stale if _inference_users(op)])
            return False

        return observe

    def _stale(self, variables: list[Operation]) -> list[Operation]:
        return [op for op in variables if op in self._neglected and op not in self.history.changed]

    def _inference(self, step: Step, used: list[Operation]) -> Observer:
        def observe(feeds: Mapping[Any, Any], results: Any) -> bool:
            if step.runs == 1 and not step.saves and not self.history.has_trained:
                self._check_restored(used, feeds)
            stale = self._stale(used)
            self._warn_of(
                [op for op in stale if not any(_is_set(x, feeds) for x in self._neglected[op].flags)]
            )
            # Training may be still to come, when a model is scored before its first step.
            return not self.has_warned and (
                bool(stale) or (not self.history.has_trained and step.runs < _FEWEST_STEPS)
            )

        return observe

    def _warn_of(self, variables: list[Operation]) -> None:
        if stale := [op for op in variables if self._neglected[op].steps >= _FEWEST_STEPS]:
            neglect = self._neglected[stale[0]]
            is_collected = any(
                x.name.startswith(stale[0].name.rpartition("/")[0])
                for x in stale[0].graph.get_collection(GraphKeys.UPDATE_OPS)
            )
            self.warn(
                neglect.train_op.origin,
                f"Batch normalization's {listing(map(located, stale), 2)} and the moving variance were never "
                f"updated in {neglect.steps} training steps, so inference does not use the "
                "data's statistics.",
                _FIX + " Keras layers keep theirs in layer.updates instead." * (not is_collected),
            )

    def _check_restored(self, used: list[Operation], feeds: Mapping[Any, Any]) -> None:
        """A checkpoint from such training: the offsets have been learned, and the means are still zero."""
        graph, restored = self.history.graph, self.history.restored
        flags = _flags(
            [
                reader
                for op in used
                for read in op.outputs[0].readers
                for x in read.outputs
                for reader in x.readers
            ]
        )
        if any(op not in restored for op in used) or any(_is_set(flag, feeds) is not False for flag in flags):
            return
        offsets = [graph.find_operation(_STATISTIC.sub("beta", op.name)) for op in used]
        copy = self.history.session.copy_variables
        if any(x.any() for x in copy(used).values()) or not any(
            x.any() for x in copy(filter(None, offsets)).values()
        ):
            return
        self.warn(
            used[0].origin,
            f"In {restored[used[0]]}, batch normalization's "
            f"{listing((op.name for op in used), 2)} is still all "
            "zeros although the layer was trained: the moving statistics were never updated, "
            "and inference uses them.",
            f"train with training=True, and {_FIX}",
        )
