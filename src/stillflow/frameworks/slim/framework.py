"""`tf.contrib.framework`'s own spellings of checkpoint, shape and graph functions."""

from collections.abc import Iterable, Mapping
from typing import Any

from stillflow.api.array.shape import shape
from stillflow.api.assertions import assert_equal, assert_scalar
from stillflow.api.control_flow.branches import case
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.arithmetic import add_n
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.saving import initializing, reading
from stillflow.api.scores import weighting
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.layers.conditions import smart_constant_value
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.graph import Graph, get_default_graph
from stillflow.graph.tensor import Tensor

# The first five differ from their namesakes in `tf.train` and `tf.losses` by their parameters alone.


def load_checkpoint(filepattern: Any) -> reading.CheckpointReader:
    return reading.load_checkpoint(filepattern)


def load_variable(checkpoint_dir: Any, name: str) -> Any:
    return reading.load_variable(checkpoint_dir, name)


def list_variables(checkpoint_dir: Any) -> list[tuple[str, list[int]]]:
    return reading.list_variables(checkpoint_dir)


def init_from_checkpoint(checkpoint_dir: Any, assignment_map: Mapping[str, Any]) -> None:
    initializing.init_from_checkpoint(checkpoint_dir, assignment_map)


def remove_squeezable_dimensions(
    predictions: Any, labels: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    return weighting.remove_squeezable_dimensions(predictions, labels, name=name)


def get_name_scope() -> str:
    return get_default_graph().get_name_scope()


def get_placeholders(graph: Graph) -> list[Tensor]:
    return [op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"]


def bucketize(input_tensor: Any, boundaries: Iterable[float], name: str | None = None) -> Tensor:
    return raw.Bucketize(input_tensor, boundaries=list(boundaries), name=name)


def assert_scalar_int(tensor: Any, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(tensor)
    if not tensor.dtype.is_integer:
        raise ValueError(f"Expected integer type for {tensor.name}, received type: {tensor.dtype.name}.")
    return assert_scalar(tensor, name)


def with_shape(expected_shape: Any, tensor: Any) -> Tensor:
    """`tensor`, checked now if both shapes are known and otherwise when it runs."""
    tensor = convert_to_tensor(tensor)
    if isinstance(expected_shape, Tensor):
        message = f"Wrong shape for {tensor.name} [expected] [actual]."
        ranks = assert_equal(raw.Size(expected_shape), raw.Rank(tensor), message=message)
        sizes = assert_equal(with_dependencies([ranks], expected_shape), shape(tensor), message=message)
        return with_dependencies([sizes], tensor)
    if not tensor.shape.is_compatible_with(expected_shape):
        raise ValueError(
            f"Invalid shape for tensor {tensor.name}, expected {expected_shape}, got {tensor.shape}."
        )
    return (
        tensor
        if tensor.shape.is_fully_defined()
        else raw.EnsureShape(tensor, shape=TensorShape(expected_shape))
    )


def with_same_shape(expected_tensor: Any, tensor: Any) -> Tensor:
    expected = convert_to_tensor(expected_tensor)
    return with_shape(expected.shape if expected.shape.is_fully_defined() else shape(expected), tensor)


def smart_case(
    pred_fn_pairs: Any, default: Any = None, exclusive: bool = False, name: str = "smart_case"
) -> Any:
    """As `tf.case`, without the branches that are known not to run."""
    undecided: list[Any] = []
    for pred, function in pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs:
        known = smart_constant_value(pred)
        if known and not (exclusive and undecided):
            default = function
            break
        if known is not False:
            undecided.append((convert_to_tensor(pred), function))
    return case(undecided, default, exclusive, name=name) if undecided else default()


def reduce_sum_n(tensors: Iterable[Any], name: str | None = None) -> Tensor:
    """The sum of all their elements, whatever their shapes."""
    return add_n([reduce_sum(tensor) for tensor in tensors], name)
