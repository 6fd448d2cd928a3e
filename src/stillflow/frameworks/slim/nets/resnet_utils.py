"""The parts from which residual networks are assembled."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from stillflow.api.array.padding import pad
from stillflow.api.variables.scope import variable_scope
from stillflow.frameworks.slim.arg_scopes import Scope, add_arg_scope
from stillflow.frameworks.slim.batch_norm import batch_norm
from stillflow.frameworks.slim.named_outputs import collect_named_outputs
from stillflow.frameworks.slim.nets.common import normalized_convolutions, with_defaults
from stillflow.frameworks.slim.unweighted import max_pool2d
from stillflow.frameworks.slim.weighted import conv2d
from stillflow.graph.keys import GraphKeys


class Block(NamedTuple):
    scope: str
    unit_fn: Callable[..., Any]
    args: list[Any]
    """For each unit, the keyword arguments of `unit_fn`. Early 1.x had tuples of `_UNIT_FIELDS`."""


_UNIT_FIELDS = ("depth", "depth_bottleneck", "stride")


def subsample(inputs: Any, factor: int, scope: Any = None) -> Any:
    return inputs if factor == 1 else max_pool2d(inputs, [1, 1], stride=factor, scope=scope)


def conv2d_same(
    inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None
) -> Any:
    """Pads by the same amounts whatever the image's size, which SAME padding with a stride does not."""
    if stride > 1:
        overhang = (kernel_size - 1) * rate
        margins = [overhang // 2, overhang - overhang // 2]
        inputs = pad(inputs, [[0, 0], margins, margins, [0, 0]])
    padding = "SAME" if stride == 1 else "VALID"
    return conv2d(inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope)


@add_arg_scope
def stack_blocks_dense(
    net: Any, blocks: Iterable[Block], output_stride: int | None = None, outputs_collections: Any = None
) -> Any:
    """Once the features are `output_stride` apart, further strides turn into dilation."""
    reached = rate = 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as opened:
            for number, unit in enumerate(block.args, 1):
                unit = unit if isinstance(unit, dict) else dict(zip(_UNIT_FIELDS, unit))
                is_dense = reached == output_stride
                with variable_scope(f"unit_{number}", values=[net]):
                    net = block.unit_fn(net, rate=rate, **(unit | {"stride": 1} if is_dense else unit))
                if is_dense:
                    rate *= unit.get("stride", 1)
                else:
                    reached *= unit.get("stride", 1)
            net = collect_named_outputs(outputs_collections, opened.name, net)
    if output_stride not in (None, reached):
        raise ValueError(
            f"The target output_stride cannot be reached: the strides never multiply to {output_stride}."
        )
    return net


def resnet_arg_scope(
    weight_decay: Any = 0.0001,
    batch_norm_decay: Any = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Scope:
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    return with_defaults(
        normalized_convolutions(weight_decay, normalization),
        ([batch_norm], normalization),
        ([max_pool2d], {"padding": "SAME"}),
    )
