"""`tf.contrib.layers.optimize_loss`."""

import functools
from collections.abc import Callable
from typing import Any

from stillflow.api.array.shape import shape
from stillflow.api.grouping import with_dependencies
from stillflow.api.math.casts import cast
from stillflow.api.math.clipping import clip_by_global_norm, global_norm
from stillflow.api.random import truncated_normal
from stillflow.api.summary import nodes
from stillflow.api.train.adaptive import AdagradOptimizer, AdamOptimizer, RMSPropOptimizer
from stillflow.api.train.descent import GradientDescentOptimizer, MomentumOptimizer
from stillflow.api.train.moving_averages import assign_moving_average
from stillflow.api.train.optimizer import Optimizer
from stillflow.api.train.regularized import FtrlOptimizer
from stillflow.api.variables.initializers import Constant, Zeros
from stillflow.api.variables.scope import get_variable, variable_scope
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.frameworks.slim.train_ops import Pairs, after_updates, scaled, values_of
from stillflow.frameworks.slim.variables import assert_or_get_global_step
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.tensor import Tensor

OPTIMIZER_CLS_NAMES: dict[str, Any] = {
    "Adagrad": AdagradOptimizer,
    "Adam": AdamOptimizer,
    "Ftrl": FtrlOptimizer,
    "Momentum": functools.partial(MomentumOptimizer, momentum=0.9),
    "RMSProp": RMSPropOptimizer,
    "SGD": GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def _rate(learning_rate: Any) -> Any:
    if learning_rate is None or (
        isinstance(learning_rate, (Tensor, Variable)) and learning_rate.shape.ndims == 0
    ):
        return learning_rate
    if not isinstance(learning_rate, float) or learning_rate < 0:
        raise ValueError(
            f"Learning rate should be 0d Tensor or a float that is not negative. Got {learning_rate!r}"
        )
    return get_variable("learning_rate", [], trainable=False, initializer=Constant(learning_rate))


def _optimizer(optimizer: Any, rate: Any) -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    if isinstance(optimizer, (str, type)) and rate is None:
        raise ValueError(f"Learning rate is None, but should be specified if optimizer is {optimizer!r}.")
    if isinstance(optimizer, str):
        if optimizer not in OPTIMIZER_CLS_NAMES:
            raise ValueError(
                f"Optimizer name should be one of {list(OPTIMIZER_CLS_NAMES)}, you provided {optimizer}."
            )
        optimizer = OPTIMIZER_CLS_NAMES[optimizer]
    made = (optimizer() if rate is None else optimizer(rate)) if callable(optimizer) else optimizer
    if not isinstance(made, Optimizer):
        raise ValueError(
            "Unrecognized optimizer: should be a name, an Optimizer, its class or a function that gives one. "
            f"Got {made!r}."
        )
    return made


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    gradient = convert_to_tensor(gradient)
    return gradient + truncated_normal(shape(gradient), dtype=gradient.dtype) * scale


def _multiplied(pairs: Pairs, multipliers: dict[Any, Any]) -> Pairs:
    """Here the multipliers are keyed by variables, or by their names with the `:0`."""
    factors = [multipliers.get(var, multipliers.get(var.name)) for _, var in pairs]
    return [
        (grad if factor is None else scaled(grad, factor), var) for (grad, var), factor in zip(pairs, factors)
    ]


def _clipped(pairs: Pairs, clip_gradients: Any) -> Pairs:
    if callable(clip_gradients):
        return clip_gradients(pairs)
    if not isinstance(clip_gradients, float):
        raise ValueError(
            f"Unknown type {type(clip_gradients)} for clip_gradients: give a float or a function."
        )
    gradients, variables = zip(*pairs)
    return list(zip(clip_by_global_norm(gradients, clip_gradients)[0], variables))


def _summarize_each(pairs: Pairs, summaries: list[str]) -> None:
    for grad, var in pairs:
        name = var.name.replace(":", "_")
        if grad is not None and "gradients" in summaries:
            nodes.histogram(f"gradients/{name}", values_of(grad))
        if grad is not None and "gradient_norm" in summaries:
            nodes.scalar(f"gradient_norm/{name}", global_norm([grad]))


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Any = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Any = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Any = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    loss = convert_to_tensor(loss)
    if not loss.shape.is_compatible_with([]):
        raise ValueError(f"Expected scalar shape for the loss {loss.name}, saw shape: {loss.shape}.")
    global_step = assert_or_get_global_step(global_step_tensor=global_step)
    summaries = ["loss", "learning_rate", "global_gradient_norm"] if summaries is None else summaries
    if unknown := set(summaries) - set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"Summaries should be one of {OPTIMIZER_SUMMARIES}, you provided {sorted(unknown)}.")

    def summarize_norm(tag: str, pairs: Pairs) -> None:
        if {"global_gradient_norm", "gradient_norm"} & set(summaries):
            nodes.scalar(f"global_norm/{tag}", global_norm([grad for grad, _ in pairs]))

    with variable_scope(name, "OptimizeLoss", [loss, global_step]):
        loss, rate = after_updates(loss, update_ops), _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if global_step is None:
                raise ValueError("global_step is required for learning_rate_decay_fn.")
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in summaries:
                nodes.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(
            loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops
        )
        if gradient_noise_scale is not None:
            pairs = [(_noisy(grad, gradient_noise_scale), var) for grad, var in pairs]
        if gradient_multipliers is not None:
            pairs = _multiplied(pairs, gradient_multipliers)
        summarize_norm("gradient_norm", pairs)
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
        if "loss" in summaries:
            nodes.scalar("loss", loss)
        _summarize_each(pairs, summaries)
        if clip_gradients is not None:
            summarize_norm("clipped_gradient_norm", pairs)
        step = optimizer.apply_gradients(
            pairs, global_step=global_step if increment_global_step else None, name="train"
        )
        return with_dependencies([step], loss)


def adaptive_clipping_fn(
    std_factor: float = 2.0,
    decay: Any = 0.95,
    static_max_norm: Any = None,
    global_step: Any = None,
    report_summary: bool = False,
    epsilon: float = 1e-8,
    name: str | None = None,
) -> Callable[[Pairs], Pairs]:
    """Rescales gradients to their usual norm when its logarithm is `std_factor` deviations above its mean."""

    def running(kind: str, value: Tensor, rate: Any) -> Tensor:
        average = get_variable(kind, [], value.dtype, Zeros(), trainable=False)
        return assign_moving_average(average, value, rate, zero_debias=False)

    def clip(pairs: Pairs) -> Pairs:
        norm = global_norm([grad for grad, _ in pairs])
        with variable_scope(name, "AdaptiveMaxNorm", [norm]):
            logarithm, rate = raw.Log(norm + epsilon), decay
            if global_step is not None:
                steps = cast(global_step, dtypes.float32)
                rate = raw.Minimum(decay, steps / (steps + 1))
            mean, square = running("mean", logarithm, rate), running("sq_mean", raw.Square(logarithm), rate)
            limit = raw.Exp(mean + std_factor * raw.Sqrt(raw.Maximum(epsilon, square - raw.Square(mean))))
        if report_summary:
            nodes.scalar("global_norm/adaptive_max_gradient_norm", limit)
        factor = raw.Select(norm < limit, raw.OnesLike(norm), raw.Exp(mean) / norm)
        if static_max_norm is not None:
            factor = raw.Minimum(static_max_norm / norm, factor)
        return [(scaled(grad, factor), var) for grad, var in pairs]

    return clip
