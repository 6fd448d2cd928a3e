"""Runs one cell forwards and another backwards, in one layer or in a stack."""

from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.array.joining import concat, stack, unstack
from stillflow.api.array.ordering import reverse, reverse_sequence
from stillflow.api.variables.scope import variable_scope
from stillflow.base import nest
from stillflow.frameworks.recurrent.cell import assert_like_rnncell
from stillflow.frameworks.recurrent.dynamic import dynamic_rnn
from stillflow.frameworks.recurrent.unrolled import check_steps, static_rnn


def reversed_in_time(sequences: Any, lengths: Any, time_axis: int) -> Any:
    """Each example's own steps are reversed, and its padding stays at the end."""
    if lengths is None:
        return nest.map_structure(lambda x: reverse(x, [time_axis]), sequences)
    return nest.map_structure(lambda x: reverse_sequence(x, lengths, time_axis, 1 - time_axis), sequences)


def reversed_steps(input_seq: Sequence[Any], lengths: Any) -> list[Any]:
    if lengths is None:
        return list(reversed(input_seq))
    columns = zip(*map(nest.flatten, input_seq))
    flipped = [unstack(reversed_in_time(stack(list(column)), lengths, 0)) for column in columns]
    return [nest.pack_sequence_as(input_seq[0], leaves) for leaves in zip(*flipped)]


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    time_axis, options = 0 if time_major else 1, (dtype, parallel_iterations, swap_memory, time_major)
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as own:
            forward, state_fw = dynamic_rnn(cell_fw, inputs, sequence_length, initial_state_fw, *options, own)
        with variable_scope("bw") as own:
            flipped = reversed_in_time(inputs, sequence_length, time_axis)
            backward, state_bw = dynamic_rnn(
                cell_bw, flipped, sequence_length, initial_state_bw, *options, own
            )
    return (forward, reversed_in_time(backward, sequence_length, time_axis)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    assert_like_rnncell("cell_fw", cell_fw)
    assert_like_rnncell("cell_bw", cell_bw)
    check_steps(inputs)
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as own:
            forward, state_fw = static_rnn(cell_fw, inputs, initial_state_fw, dtype, sequence_length, own)
        with variable_scope("bw") as own:
            flipped = reversed_steps(inputs, sequence_length)
            backward, state_bw = static_rnn(cell_bw, flipped, initial_state_bw, dtype, sequence_length, own)
    backward = reversed_steps(backward, sequence_length)
    return nest.map_structure(lambda *pair: concat(list(pair), -1), forward, backward), state_fw, state_bw


def _stacked(
    run_layer: Callable[..., tuple[Any, Any, Any]], inputs: Any, scope: Any, **per_layer: Any
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    """`per_layer` has the forward and backward cells, then their initial states."""
    depth = len(per_layer["cells_fw"] or ())
    for name, values in per_layer.items():
        if (values is not None or name.startswith("cells")) and not (
            isinstance(values, (list, tuple)) and 0 < len(values) == depth
        ):
            raise ValueError(f"{name} must be a list with one entry for each layer, but is {values}.")
    states = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for index, own in enumerate(zip(*(values or [None] * depth for values in per_layer.values()))):
            with variable_scope(f"cell_{index}") as layer_scope:
                inputs, *pair = run_layer(inputs, layer_scope, *own)
            states.append(pair)
    forward, backward = zip(*states)
    return inputs, forward, backward


def stack_bidirectional_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Sequence[Any],
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    def run_layer(inputs: Any, scope: Any, cell_fw: Any, cell_bw: Any, start_fw: Any, start_bw: Any) -> Any:
        return static_bidirectional_rnn(
            cell_fw, cell_bw, inputs, start_fw, start_bw, dtype, sequence_length, scope
        )

    starts = {"initial_states_fw": initial_states_fw, "initial_states_bw": initial_states_bw}
    return _stacked(run_layer, inputs, scope, cells_fw=cells_fw, cells_bw=cells_bw, **starts)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    def run_layer(inputs: Any, _: Any, cell_fw: Any, cell_bw: Any, start_fw: Any, start_bw: Any) -> Any:
        options = (dtype, parallel_iterations, swap_memory, time_major)
        outputs, states = bidirectional_dynamic_rnn(
            cell_fw, cell_bw, inputs, sequence_length, start_fw, start_bw, *options
        )
        return concat(list(outputs), 2), *states

    starts = {"initial_states_fw": initial_states_fw, "initial_states_bw": initial_states_bw}
    return _stacked(run_layer, inputs, scope, cells_fw=cells_fw, cells_bw=cells_bw, **starts)
