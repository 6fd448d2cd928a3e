"""Connectionist temporal classification: the likelihood of labels, summed over all their alignments.

The last class is the blank. An alignment walks through the states blank, label, blank, ..., label, blank.
"""

import itertools

import numpy as np

from stillflow.base import shapes
from stillflow.base.shapes import Dims, Shape
from stillflow.graph.emit import raw
from stillflow.graph.kernel import Array, Kernel
from stillflow.graph.operation import Operation
from stillflow.graph.registry import gradient, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.tensor import Tensor

# Stands for the logarithm of zero, and unlike -inf can be subtracted from itself.
_IMPOSSIBLE = -1e30


def logits_shape(logits: Shape, lengths: Shape) -> Dims:
    steps, batch, classes = shapes.with_rank(logits, 3)
    return steps, shapes.merge_dims(batch, *shapes.with_rank(lengths, 1)), classes


def check_lengths(logits: Array, lengths: Array) -> None:
    steps, _, classes = logits.shape
    if not steps or not classes:
        raise ValueError(f"The logits have no time steps or no classes: their shape is {logits.shape}")
    for example in np.flatnonzero((lengths < 0) | (lengths > steps)):
        raise ValueError(
            f"sequence_length({example}) <= {steps} does not hold: it is {lengths[example]}, and the logits "
            f"have {steps} time steps. They are read as [time, batch, classes]."
        )


def log_probabilities(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _target(k: Kernel, labels: list[int], example: int, blank: int) -> list[int]:
    """The labels without the blanks that may pad them."""
    if not labels:
        raise ValueError(f"Labels length is zero in batch {example}: every example needs at least one label")
    if min(labels) < 0:
        raise ValueError(f"All labels must be nonnegative integers, batch: {example} labels: {labels}")
    target = list(itertools.takewhile(lambda label: label < blank, labels))
    if any(label < blank for label in labels[len(target) :]):
        raise ValueError(
            f"Saw a non-null label (index >= num_classes - 1) following a null label, batch: {example} "
            f"num_classes: {blank + 1} labels: {labels}. The last class is the blank, so the logits need "
            "one class more than there are labels."
        )
    if k.attrs["preprocess_collapse_repeated"]:
        return [label for label, _ in itertools.groupby(target)]
    return target


def _states(
    k: Kernel, indices: Array, values: Array, lengths: Array, blank: int
) -> tuple[Array, Array, Array]:
    """Each example's states' classes, padded; how many are real; and whether the example counts."""
    examples = indices[:, 0]
    if ((examples < 0) | (examples >= len(lengths))).any() or (np.diff(examples) < 0).any():
        raise ValueError(
            f"label SparseTensor is not valid: its rows must be in order and in [0, {len(lengths)}), "
            "the batch size of the logits"
        )
    given = np.bincount(examples, minlength=len(lengths))
    rows = np.split(values, np.cumsum(given))[:-1]
    targets = [_target(k, row.tolist(), example, blank) for example, row in enumerate(rows)]
    fits = given <= lengths
    if not fits.all() and not k.attrs["ignore_longer_outputs_than_inputs"]:
        example = np.argmin(fits)
        raise ValueError(
            f"Not enough time for target transition sequence (required: {given[example]}, available: "
            f"{lengths[example]}). Example {example} has more labels than time steps; "
            "ignore_longer_outputs_than_inputs=True leaves such examples out."
        )
    counts = np.array([2 * len(target) + 1 for target in targets], int)
    states = np.full((len(targets), counts.max(initial=1)), blank)
    for row, target in zip(states, targets):
        row[1 : 2 * len(target) : 2] = target
    return states, counts, fits


def _arrivals(emitted: Array, states: Array, blank: int, merges: bool) -> Array:
    """The log probability of reaching each state at each step, before that step's own emission."""
    is_blank = states == blank
    skips = ~is_blank
    if merges:
        skips[:, 2:] &= states[:, 2:] != states[:, :-2]
    stay_cost = np.where(is_blank | merges, 0, _IMPOSSIBLE)
    skip_cost = np.where(skips, 0, _IMPOSSIBLE)
    arrivals = np.full(emitted.shape, _IMPOSSIBLE)
    arrivals[0, :, :2] = 0
    before = np.full((len(states), states.shape[1] + 2), _IMPOSSIBLE)
    for step in range(1, len(emitted)):
        np.add(arrivals[step - 1], emitted[step - 1], out=before[:, 2:])
        ways = np.stack([before[:, 2:] + stay_cost, before[:, 1:-1], before[:, :-2] + skip_cost])
        best = ways.max(axis=0)
        arrivals[step] = best + np.log(_exp(ways - best).sum(axis=0))
    return arrivals


def _exp(logs: Array) -> Array:
    """Stops short of underflow, which is slow."""
    return np.exp(np.maximum(logs, -80))


def _shapes(s: ShapeQuery) -> list[Shape]:
    logits = logits_shape(s.shapes[0], s.shapes[3])
    shapes.merge(s.shapes[1], (*shapes.with_rank(s.shapes[2], 1), 2))
    return [logits[1:2], logits]


@kernel("CTCLoss", shape=_shapes, host=True)
def _ctc_loss(k: Kernel, logits: Array, indices: Array, values: Array, lengths: Array) -> tuple[Array, Array]:
    check_lengths(logits, lengths)
    steps, batch, classes = logits.shape
    k.check(batch > 0, "batch_size must not be 0")
    states, counts, fits = _states(k, indices, values, lengths, classes - 1)
    logs = log_probabilities(logits)
    times, examples, positions = np.ogrid[:steps, :batch, : states.shape[1]]
    real_times, real_states = times < lengths[:, None], positions < counts[:, None]
    emitted = logs[times, examples, states]

    # The way from a state to the end is the way to it from the start, with the example mirrored.
    mirrored_states = (counts[:, None] - 1 - positions) % states.shape[1]
    mirror = (lengths[:, None] - 1 - times) % steps, examples, mirrored_states
    both = _arrivals(
        np.concatenate([emitted, emitted[mirror]], axis=1),
        np.concatenate([states, states[examples, mirrored_states][0]]),
        classes - 1,
        k.attrs["ctc_merge_repeated"],
    )
    through = both[:, :batch] + emitted + both[:, batch:][mirror]
    through = np.where(real_times & real_states, through, _IMPOSSIBLE)
    likelihood = np.logaddexp.reduce(through[0], axis=1)
    hopeless = likelihood < _IMPOSSIBLE / 2
    shares = _exp(through - np.where(hopeless, 0, likelihood)[:, None])
    slots = (times * batch + examples) * classes + states
    expected = np.bincount(slots.ravel(), shares.ravel(), logits.size).reshape(logits.shape)
    loss = np.where(fits, np.where(hopeless, np.inf, -likelihood), 0)
    return loss, np.where(real_times & fits[:, None], np.exp(logs) - expected, 0)


@gradient("CTCLoss")
def _ctc_loss_gradient(op: Operation, grad: Tensor, _: Tensor) -> list[Tensor | None]:
    slopes = raw.PreventGradient(op.outputs[1], message="ctc_loss has no second derivative")
    return [raw.ExpandDims(grad, -1) * slopes, None, None, None]
