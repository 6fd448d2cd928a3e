"""The optimizers' update ops.

Each formula takes its op's inputs in order, with values in place of the variables, and gives the
variables' new values. It serves the dense and sparse ops alike, on ref and resource variables.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from stillflow.base import dtypes, shapes
from stillflow.graph.kernel import Array, Guarantee, Kernel, NotCompilable, Variable, check_indices
from stillflow.graph.registry import Effect, Trait, kernel
from stillflow.graph.shape_query import ShapeQuery
from stillflow.graph.signatures import Signature
from stillflow.ops.array.gather import taken

Values: TypeAlias = tuple[Array, ...]
Formula: TypeAlias = Callable[..., Values]


def _gradient_descent(k: Kernel, var: Array, lr: Array, grad: Array) -> Values:
    return (var - grad * lr,)


def _momentum(k: Kernel, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array) -> Values:
    accum = accum * momentum + grad
    step = grad * lr + accum * momentum * lr if k.attrs["use_nesterov"] else accum * lr
    return var - step, accum


def _keras_momentum(k: Kernel, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array) -> Values:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if k.attrs["use_nesterov"] else accum), accum


def _blend(average: Array, value: Array, decay: Array) -> Array:
    return average + (value - average) * (1 - decay)


def _adam_moments(k: Kernel, m: Array, v: Array, *inputs: Array) -> Values:
    """The new moments, and the learning rate with their bias towards zero taken out."""
    beta1_power, beta2_power, lr, beta1, beta2, grad = inputs
    rate = lr * k.xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    return _blend(m, grad, beta1), _blend(v, grad * grad, beta2), rate


def _adam(k: Kernel, var: Array, m: Array, v: Array, *inputs: Array) -> Values:
    *corrections, beta1, beta2, epsilon, grad = inputs
    m, v, rate = _adam_moments(k, m, v, *corrections, beta1, beta2, grad)
    direction = _blend(m, grad, beta1) if k.attrs["use_nesterov"] else m
    return var - direction * rate / (k.xp.sqrt(v) + epsilon), m, v


def _amsgrad(k: Kernel, var: Array, m: Array, v: Array, largest_v: Array, *inputs: Array) -> Values:
    *settings, epsilon, grad = inputs
    m, v, rate = _adam_moments(k, m, v, *settings, grad)
    largest_v = k.xp.maximum(largest_v, v)
    return var - m * rate / (k.xp.sqrt(largest_v) + epsilon), m, v, largest_v


def _adamax(k: Kernel, var: Array, m: Array, v: Array, *inputs: Array) -> Values:
    beta1_power, lr, beta1, beta2, epsilon, grad = inputs
    m, v = _blend(m, grad, beta1), k.xp.maximum(beta2 * v, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


def _rmsprop(k: Kernel, var: Array, ms: Array, mom: Array, *inputs: Array, mean: Array = None) -> Values:
    lr, rho, momentum, epsilon, grad = inputs
    ms = _blend(ms, grad * grad, rho)
    variance = ms if mean is None else ms - mean * mean
    mom = mom * momentum + grad * lr / k.xp.sqrt(variance + epsilon)
    return var - mom, ms, mom


def _centered_rmsprop(k: Kernel, var: Array, mean: Array, ms: Array, mom: Array, *inputs: Array) -> Values:
    _, rho, _, _, grad = inputs
    mean = _blend(mean, grad, rho)
    var, ms, mom = _rmsprop(k, var, ms, mom, *inputs, mean=mean)
    return var, mean, ms, mom


def _adagrad_v2(k: Kernel, var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array) -> Values:
    if k.attrs["update_slots"]:
        accum = accum + grad * grad
    return var - grad * lr / (k.xp.sqrt(accum) + epsilon), accum


def _adagrad(k: Kernel, var: Array, accum: Array, lr: Array, grad: Array) -> Values:
    return _adagrad_v2(k, var, accum, lr, 0, grad)


def _adadelta(k: Kernel, var: Array, accum: Array, accum_update: Array, *inputs: Array) -> Values:
    lr, rho, epsilon, grad = inputs
    accum = accum * rho + grad * grad * (1 - rho)
    update = k.xp.sqrt(accum_update + epsilon) / k.xp.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, accum_update * rho + update * update * (1 - rho)


def _shrink(k: Kernel, x: Array, amount: Array) -> Array:
    """`x` moved towards zero by `amount`, and no further than zero."""
    amount = k.xp.maximum(amount, 0)
    return x - k.xp.clip(x, -amount, amount)


def _check_penalties(k: Kernel, lr: Array, *penalties: Array) -> None:
    k.check(lr > 0, lambda: f"lr is not a positive scalar: {lr}")
    for penalty in penalties:
        k.check(penalty >= 0, "A regularization strength is not a non-negative scalar")


def _proximal_descent(k: Kernel, var: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Values:
    return (_shrink(k, var - grad * lr, lr * l1) / (1 + l2 * lr),)


def _proximal_adagrad(k: Kernel, var: Array, accum: Array, *inputs: Array) -> Values:
    lr, l1, l2, grad = inputs
    _check_penalties(k, lr, l1, l2)
    accum = accum + grad * grad
    return *_proximal_descent(k, var, lr / k.xp.sqrt(accum), l1, l2, grad), accum


def _adagrad_da(k: Kernel, var: Array, total: Array, squares: Array, grad: Array, *inputs: Array) -> Values:
    lr, l1, l2, step = inputs
    total, squares, step = total + grad, squares + grad * grad, step.astype(var.dtype)
    return -lr * _shrink(k, total, l1 * step) / (l2 * step * lr + k.xp.sqrt(squares)), total, squares


def _ftrl_v2(k: Kernel, var: Array, accum: Array, linear: Array, grad: Array, *inputs: Array) -> Values:
    lr, l1, l2, l2_shrinkage, lr_power = inputs
    _check_penalties(k, lr, l1, l2, l2_shrinkage)
    k.check(lr_power <= 0, lambda: f"lr_power is not a non-positive scalar: {lr_power}")
    new_accum = accum + grad * grad
    scale, new_scale = accum**-lr_power, new_accum**-lr_power
    linear = linear + (grad + 2 * l2_shrinkage * var - (new_scale - scale) / lr * var)
    var = k.xp.where(abs(linear) > l1, -_shrink(k, linear, l1) / (new_scale / lr + 2 * l2), 0)
    return var, new_accum, linear


def _ftrl(k: Kernel, *inputs: Array) -> Values:
    *others, lr_power = inputs
    return _ftrl_v2(k, *others, 0, lr_power)


def _add_sign(k: Kernel, var: Array, m: Array, *inputs: Array) -> Values:
    lr, alpha, sign_decay, beta, grad = inputs
    m = _blend(m, grad, beta)
    return var - lr * (alpha + sign_decay * k.xp.sign(grad) * k.xp.sign(m)) * grad, m


def _power_sign(k: Kernel, var: Array, m: Array, *inputs: Array) -> Values:
    lr, log_base, sign_decay, beta, grad = inputs
    m = _blend(m, grad, beta)
    return var - lr * k.xp.exp(log_base * sign_decay * k.xp.sign(grad) * k.xp.sign(m)) * grad, m


_DENSE = ("Apply", "ResourceApply")
_ALL = (*_DENSE, "SparseApply", "ResourceSparseApply")
_FORMULAS: dict[str, tuple[Formula, tuple[str, ...]]] = {
    "AdaMax": (_adamax, _DENSE),
    "Adadelta": (_adadelta, _ALL),
    "Adagrad": (_adagrad, _ALL),
    "AdagradDA": (_adagrad_da, _ALL),
    "AdagradV2": (_adagrad_v2, _ALL),
    "Adam": (_adam, _DENSE),
    "AdamWithAmsgrad": (_amsgrad, ("ResourceApply",)),
    "AddSign": (_add_sign, _DENSE),
    "CenteredRMSProp": (_centered_rmsprop, _ALL),
    "Ftrl": (_ftrl, _ALL),
    "FtrlV2": (_ftrl_v2, _ALL),
    "GradientDescent": (_gradient_descent, _DENSE),
    "KerasMomentum": (_keras_momentum, ("ResourceApply", "ResourceSparseApply")),
    "Momentum": (_momentum, _ALL),
    "PowerSign": (_power_sign, _DENSE),
    "ProximalAdagrad": (_proximal_adagrad, _ALL),
    "ProximalGradientDescent": (_proximal_descent, _ALL),
    "RMSProp": (_rmsprop, _ALL),
}
# Those with several variables and nothing but plain arithmetic.
_ELEMENTWISE = {
    _adadelta,
    _adagrad,
    _adagrad_v2,
    _adam,
    _adamax,
    _amsgrad,
    _centered_rmsprop,
    _keras_momentum,
    _momentum,
    _rmsprop,
}


@functools.cache
def _layout(signature: Signature) -> tuple[int, int]:
    """How many variables an op's inputs begin with, and where the gradient is. Any indices follow it."""
    names = [arg.name for arg in signature.inputs]
    variables = sum(arg.is_ref or arg.type == dtypes.resource.as_datatype_enum for arg in signature.inputs)
    return variables, names.index("grad" if "grad" in names else "delta")


def _update_shape(s: ShapeQuery) -> shapes.Shape:
    variables, grad_at = _layout(s.op.signature)
    shape, grad = shapes.merge(*s.shapes[:variables]), s.shapes[grad_at]
    settings = [*s.shapes[variables:grad_at], *s.shapes[grad_at + 1 :]]
    if "Sparse" in s.op.type:
        (rows,) = shapes.with_rank(settings.pop(grad_at - variables), 1)
        shapes.with_rank_at_least(shape, 1)
        if shapes.with_rank_at_least(grad, 1) is not None:
            shapes.merge_dims(rows, grad[0])
            grad = (None, *grad[1:])
    for setting in settings:
        shapes.with_rank(setting, 0)
    return shapes.merge(shape, grad)


def _apply_dense(formula: Formula, k: Kernel, *inputs: Any) -> None:
    count, _ = _layout(k.op.signature)
    variables: Sequence[Variable] = inputs[:count]
    values = [*(variable.value for variable in variables), *inputs[count:]]
    for variable, value in zip(variables, formula(k, *values), strict=True):
        variable.assign(k.xp.asarray(value, k.attrs["T"].numpy))


def _turns(k: Kernel, rows: Array) -> Iterator[Any]:
    """Groups of positions in `rows`, none with a row twice: a repeated row is updated once for each."""
    if Guarantee.UNIQUE_ROWS in k.guarantees:
        yield slice(None)
        return
    if k.traced:
        raise NotCompilable("its indices may repeat")
    waiting = np.arange(len(rows))
    while waiting.size:
        _, firsts = np.unique(rows[waiting], return_index=True)
        yield waiting[firsts]
        waiting = np.delete(waiting, firsts)


def _apply_sparse(formula: Formula, k: Kernel, *inputs: Any) -> None:
    count, grad_at = _layout(k.op.signature)
    variables: Sequence[Variable] = inputs[:count]
    before, (grad, indices, *after) = inputs[count:grad_at], inputs[grad_at:]
    check_indices(k, indices, len(variables[0].value))
    for turn in _turns(k, indices):
        rows = indices[turn]
        current = [taken(k, variable.value, rows) for variable in variables]
        for variable, value in zip(variables, formula(k, *current, *before, grad[turn], *after), strict=True):
            variable.scatter(rows, value.astype(k.attrs["T"].numpy), "set")


for _name, (_formula, _prefixes) in _FORMULAS.items():
    for _prefix in _prefixes:
        if "Sparse" in _prefix:
            _apply, _traits = _apply_sparse, Trait.UPDATES_ROWS | Trait.IN_PLACE
        else:
            _apply = _apply_dense
            _traits = Trait.UPDATES_ELEMENTWISE if _formula in _ELEMENTWISE else Trait.NONE
        kernel(_prefix + _name, shape=_update_shape, effect=Effect.WRITES_VARIABLES, traits=_traits)(
            functools.partial(_apply, _formula)
        )
