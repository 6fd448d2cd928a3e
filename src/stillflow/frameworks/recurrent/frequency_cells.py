"""LSTM cells that, within each step in time, also step through windows of the features."""

import collections
from collections.abc import Sequence
from typing import Any

from stillflow.api.array.creation import zeros_like
from stillflow.api.array.joining import concat, split
from stillflow.api.array.padding import pad
from stillflow.api.math.elementwise import sigmoid, tanh
from stillflow.api.variables.initializers import Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base.arguments import not_supported
from stillflow.frameworks.recurrent.cell import RNNCell, SizedCell, feature_count
from stillflow.frameworks.recurrent.gates import affine, blend, clipped, lstm_step
from stillflow.frameworks.recurrent.normalized_cells import sharded_kernel
from stillflow.graph.tensor import Tensor


class _WindowedCell(RNNCell):
    def __init__(
        self,
        num_units: Any,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = 1,
        reuse: Any = None,
    ) -> None:
        # 1.15 accepts `initializer` here and does not use it.
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._use_peepholes = use_peepholes
        self._cell_clip = cell_clip
        self._num_unit_shards = num_unit_shards
        self._forget_bias = forget_bias
        self._feature_size = feature_size
        self._frequency_skip = frequency_skip

    def _windows(self, features: Tensor) -> list[Tensor]:
        starts = range(0, feature_count(features.shape) - self._feature_size + 1, self._frequency_skip)
        return [features[:, start : start + self._feature_size] for start in starts]

    def _gate_weights(self, suffix: str, gates: int, dtype: Any) -> tuple[Any, Any]:
        shape = [self._feature_size + 2 * self._num_units, gates * self._num_units]
        kernel = sharded_kernel(f"W{suffix}", shape, dtype, self._num_unit_shards)
        return kernel, get_variable(f"B{suffix}", shape[1:], dtype, Zeros())


class TimeFreqLSTMCell(_WindowedCell, SizedCell, RNNCell):
    @property
    def state_size(self) -> Any:
        return 2 * self._num_units

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Tensor]:
        units, weights = self._num_units, self._gate_weights("", 4, inputs.dtype)
        diagonals = {
            gate: get_variable(f"W_{gate}_diag", [units], inputs.dtype)
            for gate in "FIO"
            if self._use_peepholes
        }
        below, states = zeros_like(state[:, :units]), []
        for index, window in enumerate(self._windows(inputs)):
            memory, earlier = split(state[:, 2 * index * units : 2 * (index + 1) * units], 2, 1)
            memory, below = lstm_step(
                split(affine([window, earlier, below], *weights), 4, 1),
                memory,
                self._forget_bias,
                peepholes=[diagonals[gate] for gate in "IFO" if diagonals],
                on_memory=lambda x: clipped(x, self._cell_clip),
            )
            states += [memory, below]
        return concat(states[1::2], 1), concat(states, 1)


class GridLSTMCell(_WindowedCell, RNNCell):
    """Each window has two memories: one carried through time, and one on to the next window."""

    _PREFIXES: tuple[str, ...] = ("",)

    def __init__(
        self,
        num_units: Any,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = None,
        num_frequency_blocks: Any = None,
        start_freqindex_list: Any = None,
        end_freqindex_list: Any = None,
        couple_input_forget_gates: bool = False,
        state_is_tuple: bool = True,
        reuse: Any = None,
    ) -> None:
        options = (num_unit_shards, forget_bias, feature_size, frequency_skip, reuse)
        super().__init__(num_units, use_peepholes, cell_clip, initializer, *options)
        if num_frequency_blocks is None:
            raise ValueError("Must specify num_frequency_blocks")
        if not state_is_tuple:
            not_supported("A GridLSTMCell with state_is_tuple=False")
        self._shared = share_time_frequency_weights
        self._coupled = couple_input_forget_gates
        self._num_frequency_blocks = num_frequency_blocks
        self._bands = list(zip(start_freqindex_list or [0], end_freqindex_list or [None], strict=True))
        fields = [
            f"{prefix}state_f{window:02d}_b{block:02d}_{part}"
            for prefix in self._PREFIXES
            for block, count in enumerate(num_frequency_blocks)
            for window in range(count)
            for part in "cm"
        ]
        name = "BidirectionalGridLSTMStateTuple" if self._PREFIXES[0] else "GridLSTMStateTuple"
        self.state_tuple_type: Any = collections.namedtuple(name, fields)  # type: ignore[misc]

    @property
    def state_size(self) -> Any:
        return self.state_tuple_type(*[self._num_units] * len(self.state_tuple_type._fields))

    @property
    def output_size(self) -> Any:
        return sum(self.state_size)

    def _block_weights(self, block: int, dtype: Any) -> list[tuple[Any, dict[str, Any]]]:
        """The kernel and bias, and each gate's peepholes: for frequency, then for time."""
        axes, gates = (["freq"] if self._shared else ["freq", "time"]), ("IO" if self._coupled else "FIO")
        dense = [self._gate_weights(f"_{axis[0]}_{block}", len(gates) + 1, dtype) for axis in axes]
        peepholes = [
            {
                gate: [
                    get_variable(f"W_{gate}_diag_{axis}{x}_{block}", [self._num_units], dtype) for x in "ft"
                ]
                for gate in gates
                if self._use_peepholes
            }
            for axis in axes
        ]
        weights = list(zip(dense, peepholes))
        return [weights[0], weights[-1]]

    def _window_step(self, weights: Sequence[Any], seen: list[Tensor], memories: list[Tensor]) -> list[Any]:
        """The memory and the output: for frequency, then for time."""

        def opened(logit: Tensor, diagonals: Any, memories: list[Tensor]) -> Tensor:
            return sigmoid(sum((w * memory for w, memory in zip(diagonals or (), memories)), logit))

        updated, emits = [], []
        for (dense, peepholes), memory in zip(weights, memories):
            admit, candidate, *forget, emit = split(affine(seen, *dense), 3 if self._coupled else 4, 1)
            admit = opened(admit, peepholes.get("I"), memories)
            if self._coupled:
                memory = blend(admit, tanh(candidate), memory)
            else:
                kept = opened(forget[0] + self._forget_bias, peepholes.get("F"), memories)
                memory = kept * memory + admit * tanh(candidate)
            updated.append(clipped(memory, self._cell_clip))
            emits.append((emit, peepholes.get("O")))
        return [(memory, opened(*emit, updated) * tanh(memory)) for memory, emit in zip(updated, emits)]

    def _sweep(self, inputs: Tensor, states: Sequence[Any], backwards: bool) -> tuple[list[Any], list[Any]]:
        outputs: list[Tensor] = []
        fresh: list[Tensor] = []
        for block, (count, band) in enumerate(zip(self._num_frequency_blocks, self._bands, strict=True)):
            windows = self._windows(self._band(inputs, *band, backwards))
            if len(windows) != count:
                raise ValueError(
                    f"Invalid num_frequency_blocks, requires {len(windows)} but gets {count}: "
                    "it must be the number of windows that fit the inputs."
                )
            weights = self._block_weights(block, inputs.dtype)
            carried = below = zeros_like(states[0])
            for window in reversed(windows) if backwards else windows:
                memory, earlier = states[len(fresh) : len(fresh) + 2]
                (carried, below), timed = self._window_step(
                    weights, [window, earlier, below], [carried, memory]
                )
                outputs += [timed[1], below]
                fresh += timed
        return outputs, fresh

    def _band(self, inputs: Tensor, start: int, end: int | None, backwards: bool) -> Tensor:
        return inputs[:, start:end]

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        outputs, states = self._sweep(inputs, state, backwards=False)
        return concat(outputs, 1), self.state_tuple_type(*states)


class BidirectionalGridLSTMCell(GridLSTMCell):
    _PREFIXES = ("fwd_", "bwd_")

    def __init__(
        self,
        num_units: Any,
        use_peepholes: bool = False,
        share_time_frequency_weights: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_unit_shards: int = 1,
        forget_bias: float = 1.0,
        feature_size: Any = None,
        frequency_skip: Any = None,
        num_frequency_blocks: Any = None,
        start_freqindex_list: Any = None,
        end_freqindex_list: Any = None,
        couple_input_forget_gates: bool = False,
        backward_slice_offset: int = 0,
        reuse: Any = None,
    ) -> None:
        gates = (
            use_peepholes,
            share_time_frequency_weights,
            cell_clip,
            initializer,
            num_unit_shards,
            forget_bias,
        )
        windows = feature_size, frequency_skip, num_frequency_blocks, start_freqindex_list, end_freqindex_list
        super().__init__(num_units, *gates, *windows, couple_input_forget_gates, True, reuse)
        self._backward_slice_offset = backward_slice_offset

    def _band(self, inputs: Tensor, start: int, end: int | None, backwards: bool) -> Tensor:
        offset = self._backward_slice_offset if backwards else 0
        margin = abs(offset)
        shifted = pad(inputs, [[0, 0], [margin, margin]])[:, margin + offset :]
        return shifted[:, start : feature_count(inputs.shape) if end is None else end]

    def call(self, inputs: Any, state: Any) -> tuple[Tensor, Any]:
        with variable_scope("fwd"):
            outputs, states = self._sweep(inputs, state, backwards=False)
        with variable_scope("bwd"):
            more_outputs, more_states = self._sweep(inputs, state[len(states) :], backwards=True)
        return concat(outputs + more_outputs, 1), self.state_tuple_type(*states, *more_states)
