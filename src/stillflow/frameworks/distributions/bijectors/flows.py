"""The layers of normalizing flows, and the networks that steer them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stillflow.api.array.creation import zeros
from stillflow.api.array.joining import concat
from stillflow.api.control_flow.loops import while_loop
from stillflow.api.math.clipping import clip_by_value
from stillflow.api.math.reductions import reduce_sum
from stillflow.api.nn.activations import relu
from stillflow.api.nn.normalization import moments
from stillflow.api.variables.initializers import GlorotNormal
from stillflow.api.variables.template import make_template
from stillflow.base import shapes
from stillflow.frameworks.distributions.bijectors.bijector import Bijector
from stillflow.frameworks.layers import scoped_layers
from stillflow.graph.basics import shape_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.naming import name_scope
from stillflow.graph.tensor import Tensor


def _moved(x: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    x = x if log_scale is None else x * raw.Exp(log_scale)
    return x if shift is None else x + shift


def _moved_back(y: Tensor, shift: Tensor | None, log_scale: Tensor | None) -> Tensor:
    y = y if shift is None else y - shift
    return y if log_scale is None else y * raw.Exp(-log_scale)


def _log_stretch(x: Tensor, log_scale: Tensor | None) -> Tensor:
    return zeros([], x.dtype.base_dtype) if log_scale is None else raw.Sum(log_scale, -1)


def _width(x: Tensor) -> int:
    if (width := shapes.dim_at(x.static_shape, -1)) is None:
        raise NotImplementedError(f"The last size of {x.name} must be known while the graph is built.")
    return width


class MaskedAutoregressiveFlow(Bijector):
    """Each element is scaled and shifted by a function of the results before it."""

    def __init__(
        self,
        shift_and_log_scale_fn: Callable[..., Any],
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        unroll_loop: bool = False,
        name: str | None = None,
    ) -> None:
        self._shift_and_log_scale_fn, self._unroll_loop = shift_and_log_scale_fn, unroll_loop
        super().__init__(None, is_constant_jacobian, validate_args, forward_min_event_ndims=1, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        """Each round settles one more element."""

        def improved(y: Tensor) -> Tensor:
            return _moved(x, *self._shift_and_log_scale_fn(y))

        # The first is outside the loop, where the function can make its variables.
        y = improved(raw.ZerosLike(x))
        if self._unroll_loop:
            for _ in range(_width(x) - 1):
                y = improved(y)
            return y
        count = shape_of(x)[-1]
        return while_loop(lambda done, _: done < count, lambda done, y: (done + 1, improved(y)), (1, y))[1]

    def _inverse(self, y: Tensor) -> Tensor:
        return _moved_back(y, *self._shift_and_log_scale_fn(y))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -_log_stretch(y, self._shift_and_log_scale_fn(y)[1])


class RealNVP(Bijector):
    """The first `num_masked` elements stay, and decide how the rest are scaled and shifted."""

    def __init__(
        self,
        num_masked: int,
        shift_and_log_scale_fn: Callable[..., Any],
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        if num_masked <= 0:
            raise ValueError("num_masked must be a positive integer.")
        self._num_masked, self._shift_and_log_scale_fn = num_masked, shift_and_log_scale_fn
        super().__init__(None, is_constant_jacobian, validate_args, forward_min_event_ndims=1, name=name)

    def _movement(self, x: Tensor) -> Any:
        if (moving := _width(x) - self._num_masked) <= 0:
            raise ValueError("num_masked must be less than the event's size.")
        return self._shift_and_log_scale_fn(x[..., : self._num_masked], moving)

    def _coupled(self, move: Callable[..., Tensor], x: Tensor) -> Tensor:
        return concat([x[..., : self._num_masked], move(x[..., self._num_masked :], *self._movement(x))], -1)

    def _forward(self, x: Tensor) -> Tensor:
        return self._coupled(_moved, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._coupled(_moved_back, y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return _log_stretch(x, self._movement(x)[1])

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        return -self._forward_log_det_jacobian(y)


class BatchNormalization(Bijector):
    """Its inverse normalizes, since a density is evaluated through the inverse."""

    def __init__(
        self,
        batchnorm_layer: Any = None,
        training: Any = True,
        validate_args: bool = False,
        name: str = "batch_normalization",
    ) -> None:
        # A scale of zero would have no inverse.
        layer = batchnorm_layer or scoped_layers.BatchNormalization(gamma_constraint=lambda x: relu(x) + 1e-6)
        if (
            not isinstance(layer, scoped_layers.BatchNormalization)
            or layer.renorm
            or layer.virtual_batch_size
        ):
            raise ValueError(
                "batchnorm_layer must be a tf.layers.BatchNormalization, without renorm or virtual batches."
            )
        self.batchnorm, self._training = layer, training
        super().__init__(validate_args=validate_args, forward_min_event_ndims=1, name=name)

    def _build(self, x: Tensor) -> None:
        if not self.batchnorm.built:
            self.batchnorm.build(x.shape)

    def _along_axes(self, value: Any, x: Tensor) -> Tensor:
        sizes = [size if at in self.batchnorm.axis else 1 for at, size in enumerate(x.shape.as_list())]
        return raw.Reshape(value, sizes)

    def _log_scale(self, variance: Tensor) -> Tensor:
        """Of the normalization, for each feature."""
        log_scale = -0.5 * raw.Log(variance + self.batchnorm.epsilon)
        return log_scale + raw.Log(self.batchnorm.gamma) if self.batchnorm.scale else log_scale

    def _forward(self, x: Tensor) -> Tensor:
        self._build(x)
        layer = self.batchnorm
        centred = x - self._along_axes(layer.beta, x) if layer.center else x
        scale = raw.Exp(-self._log_scale(layer.moving_variance))
        return centred * self._along_axes(scale, x) + self._along_axes(layer.moving_mean, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.batchnorm.apply(y, training=self._training)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        self._build(x)
        return -reduce_sum(self._log_scale(self.batchnorm.moving_variance))

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        self._build(y)
        stored = self.batchnorm.moving_variance
        _, observed = moments(y, [at for at in range(len(y.shape)) if at not in self.batchnorm.axis])
        return reduce_sum(
            self._log_scale(raw.Select(self._training, raw.Reshape(observed, stored.shape), stored))
        )


def masked_dense(
    inputs: Any,
    units: int,
    num_blocks: int | None = None,
    exclusive: bool = False,
    kernel_initializer: Any = None,
    reuse: Any = None,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    """Each block of outputs sees the earlier blocks of inputs, and its own unless that is `exclusive`."""
    inputs = convert_to_tensor(inputs)
    width, blocks = _width(inputs), num_blocks or _width(inputs)
    block = np.arange(width)[:, None] // (width // blocks)
    is_linked = (block < blocks) & (np.arange(units) >= (block + exclusive) * (units // blocks))
    mask = is_linked.astype(inputs.dtype.numpy)
    initializer = kernel_initializer or GlorotNormal()

    def masked_start(shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        return initializer(shape, dtype, partition_info) * mask

    kwargs |= {"kernel_initializer": masked_start, "kernel_constraint": lambda kernel: kernel * mask}
    with name_scope(name, "masked_dense", [inputs]):
        return scoped_layers.dense(inputs, units, *args, name=name, reuse=reuse, **kwargs)


def masked_autoregressive_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Any = relu,
    log_scale_min_clip: float = -5.0,
    log_scale_max_clip: float = 3.0,
    log_scale_clip_gradient: bool = False,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    def network(x: Tensor) -> tuple[Tensor, Tensor | None]:
        width, count = _width(x), 1 if shift_only else 2
        hidden = raw.ExpandDims(x, 0) if x.shape.ndims == 1 else x
        for index, units in enumerate(hidden_layers):
            hidden = masked_dense(hidden, units, width, index == 0, *args, activation=activation, **kwargs)
        outputs = masked_dense(hidden, count * width, width, not hidden_layers, *args, **kwargs)
        outputs = raw.Reshape(outputs, concat([shape_of(x), [count]], 0))
        if shift_only:
            return outputs[..., 0], None
        log_scale = outputs[..., 1]
        clipped = clip_by_value(log_scale, log_scale_min_clip, log_scale_max_clip)
        return outputs[..., 0], clipped if log_scale_clip_gradient else log_scale + raw.StopGradient(
            clipped - log_scale
        )

    return make_template(name or "masked_autoregressive_default_template", network)


def real_nvp_default_template(
    hidden_layers: Sequence[int],
    shift_only: bool = False,
    activation: Any = relu,
    name: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    def network(x: Tensor, output_units: int) -> tuple[Tensor, Tensor | None]:
        for units in hidden_layers:
            x = scoped_layers.dense(x, units, activation, *args, **kwargs)
        x = scoped_layers.dense(x, output_units if shift_only else 2 * output_units, None, *args, **kwargs)
        return (x, None) if shift_only else (x[..., :output_units], x[..., output_units:])

    with name_scope(name, "real_nvp_default_template"):
        return make_template("real_nvp_default_template", network)
