"""Residual networks. Version 1 normalizes after each convolution, and version 2 before."""

from collections.abc import Callable
from typing import Any

from stillflow.api.math.reductions import reduce_mean
from stillflow.api.nn.activations import relu
from stillflow.api.variables.scope import variable_scope
from stillflow.frameworks.slim.arg_scopes import add_arg_scope, arg_scope
from stillflow.frameworks.slim.arguments import last_dimension
from stillflow.frameworks.slim.batch_norm import batch_norm
from stillflow.frameworks.slim.named_outputs import collect_named_outputs, convert_collection_to_dict
from stillflow.frameworks.slim.nets.common import for_images_of
from stillflow.frameworks.slim.nets.resnet_utils import Block, conv2d_same, stack_blocks_dense, subsample
from stillflow.frameworks.slim.unweighted import max_pool2d, softmax
from stillflow.frameworks.slim.weighted import conv2d

Result = tuple[Any, dict[str, Any]]
# By the number of layers: how many units each of the four blocks has.
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}
_BARE = {"activation_fn": None, "normalizer_fn": None}


class _Family:
    """The functions of `resnet_v1` or `resnet_v2`."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.preactivated = version == 2
        self.bottleneck = add_arg_scope(self._bottleneck)

    def _bottleneck(
        self,
        inputs: Any,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        summand = _BARE if self.preactivated else {"activation_fn": None}
        with variable_scope(scope, f"bottleneck_v{self.version}", [inputs]) as opened:
            net = batch_norm(inputs, activation_fn=relu, scope="preact") if self.preactivated else inputs
            if last_dimension(inputs.shape, min_rank=4) == depth:
                shortcut = subsample(inputs, stride, "shortcut")
            else:
                shortcut = conv2d(net, depth, 1, stride=stride, scope="shortcut", **summand)
            net = conv2d(net, depth_bottleneck, 1, stride=1, scope="conv1")
            net = conv2d_same(net, depth_bottleneck, 3, stride, rate, "conv2")
            net = shortcut + conv2d(net, depth, 1, stride=1, scope="conv3", **summand)
            return collect_named_outputs(
                outputs_collections, opened.name, net if self.preactivated else relu(net)
            )

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        """Only its last unit has the stride."""
        unit = {"depth": 4 * base_depth, "depth_bottleneck": base_depth}
        return Block(
            scope, self.bottleneck, [unit | {"stride": step} for step in [1] * (num_units - 1) + [stride]]
        )

    def _root(self, net: Any) -> Any:
        with arg_scope([conv2d], **(_BARE if self.preactivated else {})):
            net = conv2d_same(net, 64, 7, 2, scope="conv1")
        return max_pool2d(net, 3, stride=2, scope="pool1")

    @for_images_of(224)
    def network(
        self,
        inputs: Any,
        blocks: list[Block],
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: Any = None,
    ) -> Result:
        if include_root_block and output_stride is not None:
            if output_stride % 4:
                raise ValueError(f"The output_stride needs to be a multiple of 4, and is {output_stride}.")
            output_stride //= 4
        with variable_scope(scope, f"resnet_v{self.version}", [inputs], reuse=reuse) as opened:
            collection = f"{opened.original_name_scope}_end_points"
            with (
                arg_scope([conv2d, self.bottleneck, stack_blocks_dense], outputs_collections=collection),
                arg_scope([batch_norm], is_training=is_training),
            ):
                net = stack_blocks_dense(
                    self._root(inputs) if include_root_block else inputs, blocks, output_stride
                )
                if self.preactivated:
                    net = batch_norm(net, activation_fn=relu, scope="postnorm")
                if global_pool:
                    net = reduce_mean(net, [1, 2], keepdims=True, name="pool5")
                if num_classes is not None:
                    net = conv2d(net, num_classes, 1, scope="logits", **_BARE)
                end_points = convert_collection_to_dict(collection)
                if num_classes is not None:
                    end_points["predictions"] = softmax(net, scope="predictions")
                return net, end_points

    def of_depth(self, layers: int) -> Callable[..., Result]:
        name = f"resnet_v{self.version}_{layers}"

        @for_images_of(224)
        def resnet(
            inputs: Any,
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Any = None,
            scope: Any = name,
        ) -> Result:
            blocks = [
                self.block(f"block{index + 1}", 64 << index, count, stride)
                for index, (count, stride) in enumerate(zip(_UNITS[layers], (2, 2, 2, 1)))
            ]
            return self.network(
                inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope
            )

        resnet.__name__ = resnet.__qualname__ = name
        return resnet


_V1, _V2 = _Family(1), _Family(2)
resnet_v1, resnet_v1_block, bottleneck_v1 = _V1.network, _V1.block, _V1.bottleneck
resnet_v2, resnet_v2_block, bottleneck_v2 = _V2.network, _V2.block, _V2.bottleneck
resnet_v1_50, resnet_v1_101, resnet_v1_152, resnet_v1_200 = map(_V1.of_depth, _UNITS)
resnet_v2_50, resnet_v2_101, resnet_v2_152, resnet_v2_200 = map(_V2.of_depth, _UNITS)
