"""One small rule for each kind of error. A rule gives advice, or None if the error is not of its kind."""

from stillflow.base.errors import OpError, OutOfRangeError
from stillflow.diagnostics.errors import (
    damaged_files,
    devices,
    dtypes,
    feeds,
    fetches,
    file_lists,
    gradients,
    graph_mixups,
    images,
    indices,
    initialization,
    missing_files,
    names,
    phrases,
    reshapes,
    sharing,
)
from stillflow.diagnostics.errors.failure import Failure
from stillflow.graph.advice import Rules, explained

NAME_RULES: Rules = [names.unknown_name]
NODE_RULES: Rules = [
    graph_mixups.mixed_inputs,
    gradients.none_as_tensor,
    file_lists.typed_as_float,
    dtypes.mixed_types,
    sharing.shared_cell,
    reshapes.static_reshape,
    reshapes.misfit_weights,
]
_REQUEST_RULES: Rules = [
    graph_mixups.foreign_element,
    fetches.not_a_tensor,
    feeds.misshapen,
    feeds.ragged,
    feeds.symbolic,
    feeds.not_numbers,
]
_OP_RULES: Rules = [
    phrases.reword,
    feeds.missing,
    initialization.variable,
    initialization.table_or_iterator,
    devices.pinned,
    file_lists.nothing_matched,
    file_lists.cast_of_nothing,
    damaged_files.checkpoint_data,
    damaged_files.records,
    missing_files.missing_file,
    indices.label,
    indices.index,
    reshapes.raw_bytes,
    images.mixed_sizes,
    reshapes.multiplied_batch,
    reshapes.wrong_count,
    feeds.unequal_batches,
]


def explain_run(failure: Failure) -> None:
    """Adds a cause and a fix to an error of `Session.run`."""
    error = failure.error
    if not isinstance(error, OpError):
        explained(error, _REQUEST_RULES, failure)
    elif isinstance(error, OutOfRangeError):
        # The end of an input is usual, and a queue that was closed by a failure already names it.
        explained(error, [file_lists.ended_at_once], failure)
    elif error.op is not None:
        explained(error, _OP_RULES, failure)
    if isinstance(error, OpError):
        error.inputs = ()
