"""Labels and indices that are out of range."""

import numpy as np

from stillflow.base.facts import IndexOutOfRange, LabelOutOfRange
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.graphs import before_rearranging, located, variable_behind
from stillflow.graph.advice import Advice, guess


def _spread(name: str, values: np.ndarray, limit: int) -> str:
    outside = np.count_nonzero((values < 0) | (values >= limit))
    span = f"from {values.min()} to {values.max()}"
    return f"{name} holds values {span}, {outside} of {values.size} outside 0..{limit - 1}"


def label(failure: Failure) -> Advice | None:
    if not isinstance(failure.fact, LabelOutOfRange) or not failure.inputs:
        return None
    labels, classes = failure.inputs[1], failure.fact.classes
    spread = _spread(before_rearranging(failure.op.inputs[1]).op.name, labels, classes)
    masking = "give such labels a valid value and a weight of 0, or drop them with tf.boolean_mask."
    if classes == 1:
        return guess(
            f"{spread}: the model has one output.", "give it two, or use sigmoid_cross_entropy_with_logits."
        )
    if labels.min() >= 1 and labels.max() == classes:
        return guess(f"{spread}: the classes are numbered from 1.", "subtract 1 from the labels.")
    if labels.min() < 0 or labels[labels >= classes].min() == 255:
        return guess(
            f"{spread}: {labels.min() if labels.min() < 0 else 255} marks padding or 'ignore'.", masking
        )
    return Advice(
        f"{spread}, since the logits have {classes} classes.",
        f"give the last layer at least {labels.max() + 1} outputs, or number the classes from 0 "
        "without gaps.",
    )


def index(failure: Failure) -> Advice | None:
    if not isinstance(failure.fact, IndexOutOfRange) or not failure.inputs:
        return None
    names = failure.op.signature.input_names(failure.op.attrs)
    if "indices" not in names:
        return None
    position, limit = names.index("indices"), failure.fact.limit
    indices, table = failure.inputs[position], failure.op.inputs[0]
    spread = _spread(before_rearranging(failure.op.inputs[position]).op.name, indices, limit)
    cause = f"{spread}, and {located(variable_behind(table) or table.op)} has {limit} rows."
    if indices.min() < 0:
        return Advice(
            cause,
            "negative ids do not count from the end: give padding and unknown words an id of their own.",
        )
    return Advice(
        cause
        + " Ids that start at 1, or a padding or unknown id, need one row more."
        * int(indices.max() == limit),
        f"make it at least {indices.max() + 1} rows, or build the ids from the same vocabulary.",
    )
