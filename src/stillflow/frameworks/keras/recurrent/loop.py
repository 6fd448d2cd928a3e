"""`tf.keras.backend.rnn`."""

from collections.abc import Callable
from typing import Any

from stillflow.api.array.creation import zeros_like
from stillflow.api.array.joining import stack, unstack
from stillflow.api.array.searching import where_v2
from stillflow.api.math.casts import cast
from stillflow.base import dtypes, nest
from stillflow.frameworks.recurrent import stepping
from stillflow.frameworks.recurrent.bidirectional import reversed_in_time
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor


def _where_real(real: Tensor, fresh: Any, held: Any) -> list[Tensor]:
    return [
        where_v2(real[..., *[None] * (new.shape.ndims - real.shape.ndims)], new, old)
        for new, old in zip(nest.flatten(fresh), nest.flatten(held))
    ]


def _unrolled(step: Callable[..., Any], sequences: Any, carried: Any) -> tuple[list[Tensor], Any]:
    leaves = nest.flatten(sequences)
    if not (count := leaves[0].shape[0].value):
        raise ValueError("Unrolling requires a fixed number of timesteps.")
    rows = []
    for time, slices in enumerate(zip(*(unstack(leaf, count) for leaf in leaves))):
        outputs, carried = step(time, nest.pack_sequence_as(sequences, slices), carried)
        rows.append(outputs)
    return [stack(list(column)) for column in zip(*rows)], carried


def rnn(
    step_function: Callable[..., Any],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> tuple[Any, Any, Any]:
    """Gives the last output, all the outputs, and the last states. A masked step changes no state."""
    to_time_major = convert_to_tensor if time_major else stepping.transpose_batch_time
    sequences = nest.map_structure(to_time_major, [inputs, [] if mask is None else [cast(mask, dtypes.bool)]])
    sequences = reversed_in_time(sequences, None, 0) if go_backwards else sequences

    def apply(given: Any, states: list[Any]) -> Any:
        return step_function(given, (*nest.pack_sequence_as(initial_states, states), *(constants or ())))

    # A trial step shows what the outputs are like, and makes whatever all the steps share outside the loop.
    states = [convert_to_tensor(state) for state in nest.flatten(initial_states)]
    example, _ = apply(nest.map_structure(lambda x: x[0], sequences[0]), states)
    blanks = [] if mask is None else [zeros_like(x) for x in nest.flatten(example)]

    def step(_: Any, slices: Any, carried: Any) -> Any:
        (given, masks), (states, shown) = slices, carried
        outputs, fresh = map(nest.flatten, apply(given, states))
        for real in masks:
            outputs, fresh = _where_real(real, outputs, shown), _where_real(real, fresh, states)
            shown = shown if zero_output_for_mask else outputs
        for new, old in zip(fresh + shown, states + blanks):
            new.set_shape(old.shape)
        return outputs, (fresh, shown)

    if unroll:
        outputs, (states, _) = _unrolled(step, sequences, (states, blanks))
    else:
        specs = [(x.dtype, x.static_shape) for x in nest.flatten(example)]
        outputs, (states, _) = stepping.loop_over_time(step, sequences, (states, blanks), specs)
    return (
        nest.pack_sequence_as(example, [x[-1] for x in outputs]),
        nest.pack_sequence_as(example, list(map(to_time_major, outputs))),
        nest.pack_sequence_as(initial_states, states),
    )
