"""`tf.contrib.recurrent`'s forms of the dynamic loops, which ask less of a cell."""

from typing import Any

from stillflow.base import nest
from stillflow.base.arguments import not_supported
from stillflow.frameworks.recurrent.bidirectional import bidirectional_dynamic_rnn
from stillflow.frameworks.recurrent.dynamic import dynamic_rnn


class _WithStateSize:
    def __init__(self, cell: Any) -> None:
        self._cell = cell
        self.output_size, self.zero_state = cell.output_size, cell.zero_state
        self.state_size = getattr(cell, "state_size", cell.output_size)

    def __call__(self, inputs: Any, state: Any) -> Any:
        return self._cell(inputs, state)


def functional_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    time_major: bool = False,
    scope: Any = None,
    use_tpu: bool = False,
    reverse: bool = False,
) -> tuple[Any, Any]:
    if use_tpu or reverse:
        not_supported("functional_rnn with use_tpu or reverse")
    dtype = dtype or nest.flatten(inputs)[0].dtype
    return dynamic_rnn(
        _WithStateSize(cell),
        inputs,
        sequence_length,
        initial_state,
        dtype,
        time_major=time_major,
        scope=scope,
    )


def bidirectional_functional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    time_major: bool = False,
    use_tpu: bool = False,
    fast_reverse: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    if use_tpu or fast_reverse:
        not_supported("bidirectional_functional_rnn with use_tpu or fast_reverse")
    cells, states = (_WithStateSize(cell_fw), _WithStateSize(cell_bw)), (initial_state_fw, initial_state_bw)
    dtype = dtype or nest.flatten(inputs)[0].dtype
    return bidirectional_dynamic_rnn(
        *cells, inputs, sequence_length, *states, dtype, time_major=time_major, scope=scope
    )
