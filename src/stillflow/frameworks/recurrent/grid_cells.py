"""`tf.contrib.grid_rnn`: one cell for each dimension of a grid, as in Kalchbrenner et al.'s Grid LSTM."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat, split
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.base import nest
from stillflow.frameworks.recurrent.cell import LSTMStateTuple, RNNCell, feature_count, size_at
from stillflow.frameworks.recurrent.cells import BasicLSTMCell, BasicRNNCell, GRUCell, LSTMCell
from stillflow.frameworks.recurrent.gates import affine
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor

Dimensions = int | Sequence[int] | None
Activation = Callable[[Tensor], Tensor] | None


def _listed(dimensions: Dimensions, count: int) -> list[int]:
    if dimensions is None:
        return []
    listed = sorted(set(dimensions)) if isinstance(dimensions, Sequence) else [dimensions]
    if not all(0 <= each < count for each in listed):
        raise ValueError(f"Invalid dims: {dimensions}. Each must be at least 0 and less than {count}.")
    return listed


class GridRNNCell(RNNCell):
    """Each dimension's cell has a memory of its own, and sees the outputs of all of them.

    The priority dimensions go last, and see what the others have just given.
    """

    def __init__(
        self,
        num_units: int,
        num_dims: int = 1,
        input_dims: Dimensions = None,
        output_dims: Dimensions = None,
        priority_dims: Dimensions = None,
        non_recurrent_dims: Dimensions = None,
        tied: bool = False,
        cell_fn: Callable[[int], Any] | None = None,
        non_recurrent_fn: Activation = None,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        if num_dims < 1:
            raise ValueError(f"dims must be >= 1: {num_dims}")
        if _listed(non_recurrent_dims, num_dims):
            raise NotImplementedError("A grid cell's non-recurrent dimensions are not supported.")
        self._num_units, self._tied = num_units, tied
        self._input_dims = _listed(input_dims, num_dims)
        self._output_dims = _listed(output_dims, num_dims)
        self._priority_dims = _listed(priority_dims, num_dims)
        self._state_is_tuple, self._output_is_tuple = state_is_tuple, output_is_tuple
        make = cell_fn or partial(LSTMCell, state_is_tuple=state_is_tuple)
        self._cells = [make(num_units)] * num_dims if tied else [make(num_units) for _ in range(num_dims)]

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(nest.flatten(sizes))

    @property
    def output_size(self) -> Any:
        sizes = tuple(self._cells[dimension].output_size for dimension in self._output_dims)
        return sizes if self._output_is_tuple else sum(sizes)

    def _has_memory(self) -> bool:
        return sum(nest.flatten(self._cells[0].state_size)) > self._num_units

    def _parts(self, state: Any) -> list[list[Tensor]]:
        """Each dimension's memory, if its cell has one, and then its last output."""
        states = state if self._state_is_tuple else split(state, len(self._cells), 1)
        if not self._has_memory():
            return [[each] for each in states]
        return [list(each) if nest.is_sequence(each) else split(each, 2, 1) for each in states]

    def _projected(self, inputs: Tensor, dimension: int) -> list[Tensor]:
        """An input takes the place of its dimension's state."""
        shape = [feature_count(inputs.shape), self._num_units]
        kernels = [get_variable(f"project_m_{dimension}", shape, inputs.dtype)]
        if self._has_memory():
            kernels.insert(0, get_variable(f"project_c_{dimension}", shape, inputs.dtype))
        return [affine([inputs], kernel) for kernel in kernels]

    def _step(self, dimension: int, memory: list[Tensor], outputs: list[Tensor]) -> tuple[Tensor, Any]:
        """A cell joins its input to its state's output, so the last of `outputs` goes in as the latter."""
        cell, (*others, last) = self._cells[dimension], outputs
        inputs = concat(others, 1) if others else zeros([size_at(last, 0), 0], last.dtype)
        parts = [*memory, last]
        state = LSTMStateTuple(*parts) if nest.is_sequence(cell.state_size) else concat(parts, 1)
        with variable_scope("recurrent" if self._tied else f"recurrent/cell_{dimension}"):
            return cell(inputs, state)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        with variable_scope(scope or type(self).__name__):
            parts = self._parts(state)
            if self._input_dims and inputs is not None:
                given = list(inputs) if isinstance(inputs, tuple) else self._shares(convert_to_tensor(inputs))
                for dimension, share in zip(self._input_dims, given):
                    parts[dimension] = self._projected(share, dimension)
            dimensions = range(len(self._cells))
            outputs, states = [each[-1] for each in parts], {}
            for group in ([x for x in dimensions if x not in self._priority_dims], self._priority_dims):
                seen = list(outputs)
                for dimension in group:
                    outputs[dimension], states[dimension] = self._step(dimension, parts[dimension][:-1], seen)
            output = tuple(outputs[dimension] for dimension in self._output_dims)
            new_state = tuple(states[dimension] for dimension in dimensions)
            return (
                output if self._output_is_tuple else _joined(output, outputs[0]),
                new_state if self._state_is_tuple else concat(nest.flatten(new_state), 1),
            )

    def _shares(self, inputs: Tensor) -> list[Tensor]:
        return split(inputs, len(self._input_dims), 1) if feature_count(inputs.shape) else []


def _joined(outputs: tuple[Tensor, ...], like: Tensor) -> Tensor:
    return concat(list(outputs), 1) if outputs else zeros([0, 0], like.dtype)


def _begin(
    cell: GridRNNCell,
    num_units: int,
    num_dims: int,
    make: Callable[[int], Any],
    as_tuples: tuple[bool, bool],
    tied: bool = False,
    non_recurrent_fn: Activation = None,
) -> None:
    """In the ready-made grids, dimension 0 is depth: it has the input, the output and the priority."""
    non_recurrent = 0 if non_recurrent_fn else None
    GridRNNCell.__init__(cell, num_units, num_dims, 0, 0, 0, non_recurrent, tied, make, None, *as_tuples)


class Grid1BasicRNNCell(GridRNNCell):
    def __init__(self, num_units: int, state_is_tuple: bool = True, output_is_tuple: bool = True) -> None:
        _begin(self, num_units, 1, BasicRNNCell, (state_is_tuple, output_is_tuple))


class Grid2BasicRNNCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        tied: bool = False,
        non_recurrent_fn: Activation = None,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        _begin(self, num_units, 2, BasicRNNCell, (state_is_tuple, output_is_tuple), tied, non_recurrent_fn)


class Grid2GRUCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        tied: bool = False,
        non_recurrent_fn: Activation = None,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        _begin(self, num_units, 2, GRUCell, (state_is_tuple, output_is_tuple), tied, non_recurrent_fn)


class Grid1BasicLSTMCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        make = partial(BasicLSTMCell, forget_bias=forget_bias, state_is_tuple=state_is_tuple)
        _begin(self, num_units, 1, make, (state_is_tuple, output_is_tuple))


class Grid2BasicLSTMCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        tied: bool = False,
        non_recurrent_fn: Activation = None,
        forget_bias: float = 1,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        make = partial(BasicLSTMCell, forget_bias=forget_bias, state_is_tuple=state_is_tuple)
        _begin(self, num_units, 2, make, (state_is_tuple, output_is_tuple), tied, non_recurrent_fn)


class Grid1LSTMCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        make = partial(
            LSTMCell, use_peepholes=use_peepholes, forget_bias=forget_bias, state_is_tuple=state_is_tuple
        )
        _begin(self, num_units, 1, make, (state_is_tuple, output_is_tuple))


class Grid2LSTMCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        tied: bool = False,
        non_recurrent_fn: Activation = None,
        use_peepholes: bool = False,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        make = partial(
            LSTMCell, use_peepholes=use_peepholes, forget_bias=forget_bias, state_is_tuple=state_is_tuple
        )
        _begin(self, num_units, 2, make, (state_is_tuple, output_is_tuple), tied, non_recurrent_fn)


class Grid3LSTMCell(GridRNNCell):
    def __init__(
        self,
        num_units: int,
        tied: bool = False,
        non_recurrent_fn: Activation = None,
        use_peepholes: bool = False,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        output_is_tuple: bool = True,
    ) -> None:
        make = partial(
            LSTMCell, use_peepholes=use_peepholes, forget_bias=forget_bias, state_is_tuple=state_is_tuple
        )
        _begin(self, num_units, 3, make, (state_is_tuple, output_is_tuple), tied, non_recurrent_fn)
