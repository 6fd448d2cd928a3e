"""Moves each batch norm into the weights of the product before it, as inference will have it."""

from dataclasses import dataclass

from stillflow.api.nn.normalization import moments
from stillflow.frameworks.quantize.layers import FOLDED_BIAS, SUMS, product_behind, scope_of
from stillflow.frameworks.quantize.ranges import has_run
from stillflow.graph.basics import shape_of
from stillflow.graph.editing import rewire
from stillflow.graph.emit import raw
from stillflow.graph.graph import Graph
from stillflow.graph.inference import source_of
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor
from stillflow.graph.walking import reachable

_FUSED = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_UPDATES = ("AssignSub", "AssignSubVariableOp")
# All that lies between a batch's statistic and the update of its moving average.
_AVERAGING = (*_UPDATES, *SUMS, "Sub", "Mul", "RealDiv", "Cast", "Identity", "Reshape", "Squeeze")


def _has_channels_first(op: Operation) -> bool:
    return op.attrs.get("data_format") == "NCHW"


@dataclass(frozen=True)
class _BatchNorm:
    source: Tensor
    output: Tensor
    gamma: Tensor | float
    beta: Tensor | float
    mean: Tensor
    variance: Tensor
    epsilon: Tensor | float
    fused_training: Operation | None = None

    def moments(self) -> tuple[Tensor, ...]:
        """A fused op's own have no gradients, and its variance has Bessel's correction."""
        if (op := self.fused_training) is None:
            return self.mean, self.variance
        return moments(op.inputs[0], [0, 2, 3] if _has_channels_first(op) else [0, 1, 2])

    def scale(self, variance: Tensor) -> Tensor:
        return self.gamma * raw.Rsqrt(variance + self.epsilon)


def _fused(op: Operation) -> _BatchNorm | None:
    source, gamma, beta, *stored = op.inputs
    output, is_training = op.outputs[0], op.attrs["is_training"]
    if source.op.type == "Reshape" and source.op.inputs[0].op.type == "MatMul":  # rows, made images for it
        restored = [reader.outputs[0] for reader in output.readers if reader.type == "Reshape"]
        if not restored:
            return None
        source, output = source.op.inputs[0], restored[0]
    elif source.op.type == "Identity":
        (source,) = source.op.inputs
    mean, variance = op.outputs[1:3] if is_training else stored
    return _BatchNorm(
        source, output, gamma, beta, mean, variance, op.attrs["epsilon"], op if is_training else None
    )


def _unfused(op: Operation) -> _BatchNorm | None:
    """Reads `x * scale + (beta - mean * scale)`, where `scale = rsqrt(variance + epsilon) * gamma`."""
    scaled, shift = (x.op for x in op.inputs)
    if scaled.type != "Mul" or shift.type not in ("Sub", "Neg", "Mul"):
        return None
    source, scale = scaled.inputs
    root, gamma = scale.op.inputs if scale.op.type == "Mul" else (scale, 1.0)
    if root.op.type != "Rsqrt":
        return None
    variance, epsilon = root.op.inputs[0].op.inputs
    beta: Tensor | float
    if shift.type == "Sub":
        beta, mean = shift.inputs[0], shift.inputs[1].op.inputs[0]
    else:  # `-mean * scale`
        beta, mean = 0.0, shift.inputs[0].op.inputs[0]
    return _BatchNorm(source, op.outputs[0], gamma, beta, mean, variance, epsilon)


def _batch_norm_ending_in(op: Operation) -> _BatchNorm | None:
    if op.type in _FUSED:
        return _fused(op)
    # Like 1.15, which goes by this name, we leave the unfused batch norms of `tf.layers` as they are.
    return _unfused(op) if op.type in SUMS and "BatchNorm/batchnorm" in op.name else None


def _update_of(statistic: Tensor, name: str) -> Operation | None:
    """The op that moves the average called `name` towards a batch's statistic."""

    def readers(op: Operation) -> list[Operation]:
        return [reader for x in op.outputs for reader in x.readers if reader.type in _AVERAGING]

    later = reachable([op for op in statistic.readers if op.type in _AVERAGING], readers)
    return next((op for op in later if op.type in _UPDATES and op.inputs[0].op.name.endswith(name)), None)


def _average(update: Operation, like: Tensor) -> Tensor:
    variable = update.inputs[0]
    return raw.Identity(variable) if variable.dtype.is_ref else raw.ReadVariableOp(variable, dtype=like.dtype)


def _is_stored(statistic: Tensor) -> bool:
    return source_of(statistic).op.type in ("Variable", "VariableV2", "ReadVariableOp", "Const")


def _factors(norm: _BatchNorm, freeze_delay: int | None) -> tuple[Tensor, Tensor | None, Tensor]:
    """What multiplies the weights, what multiplies the product, and what is then added.

    While training, the weights are scaled by the moving variance, so that their quantization does not jitter
    with the batch. The product is then corrected to the batch's own statistics, until those are frozen.
    """
    mean, variance = norm.moments()
    scale = norm.scale(variance)
    bias = norm.beta - mean * scale
    if _is_stored(norm.mean):
        return scale, None, bias
    mean_update = _update_of(norm.mean, "moving_mean")
    variance_update = _update_of(norm.variance, "moving_variance")
    if mean_update is None or variance_update is None:
        return scale, None, bias
    moving_variance = _average(variance_update, variance)
    steady_scale = norm.scale(moving_variance)
    correction = raw.Sqrt((moving_variance + norm.epsilon) / (variance + norm.epsilon))
    if freeze_delay is None:
        return steady_scale, correction, bias
    is_frozen = has_run(freeze_delay)
    for update in (mean_update, variance_update):
        change = update.inputs[1]
        rewire([(update, 1, raw.Select(is_frozen, raw.ZerosLike(change), change))])
    steady_bias = norm.beta - _average(mean_update, variance) * steady_scale
    correction = raw.Select(is_frozen, raw.OnesLike(correction), correction)
    return steady_scale, correction, raw.Select(is_frozen, steady_bias, bias)


def _with_inputs(op: Operation, *inputs: Tensor) -> Tensor:
    """A copy of `op` whose first inputs are these."""
    name, given = f"{op.name.rpartition('/')[2]}_Fold", [*inputs, *op.inputs[len(inputs) :]]
    return op.graph.build_node(name, op.signature, given, dict(op.attrs)).outputs[0]


def _fold(norm: _BatchNorm, product: Operation, freeze_delay: int | None) -> None:
    graph, (x, weights) = product.graph, product.inputs
    edges = [(op, at) for op in norm.output.readers for at, y in enumerate(op.inputs) if y is norm.output]
    with graph.name_scope(scope_of(product.name)), graph.device(product.device):
        with graph.name_scope("BatchNorm_Fold"):
            scale, correction, bias = _factors(norm, freeze_delay)
            if product.type == "DepthwiseConv2dNative":
                scale = raw.Reshape(scale, shape_of(weights)[2:])
            elif product.attrs.get("transpose_b"):
                scale = raw.Reshape(scale, [-1, 1])
            if _has_channels_first(product):
                bias = raw.Reshape(bias, [-1, 1, 1])
                correction = None if correction is None else raw.Reshape(correction, [-1, 1, 1])
        result = _with_inputs(product, x, raw.Mul(weights, scale, name="mul_fold"))
        if norm.source.op is not product:
            result = _with_inputs(norm.source.op, result)
        if correction is not None:
            result = raw.Mul(result, correction, name="post_conv_mul")
        result = raw.Add(result, bias, name=FOLDED_BIAS)
    result.set_shape(norm.output.shape)
    rewire((op, at, result) for op, at in edges)


def fold_batch_norms(graph: Graph, freeze_delay: int | None) -> None:
    for op in graph.get_operations():
        norm = _batch_norm_ending_in(op)
        if norm is not None and norm.output.readers and (product := product_behind(norm.source)):
            _fold(norm, product, freeze_delay)
