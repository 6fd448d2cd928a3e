"""Bijectors that map each number on its own."""

from typing import Any

from stillflow.api.array.creation import zeros
from stillflow.api.assertions import assert_non_negative
from stillflow.api.grouping import with_dependencies
from stillflow.frameworks.distributions.bijectors.bijector import Bijector, VolumePreserving
from stillflow.frameworks.distributions.parametric import as_floats
from stillflow.frameworks.distributions.stored import Stored
from stillflow.frameworks.distributions.util import softplus_inverse
from stillflow.graph.basics import cast
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.inference import constant_value
from stillflow.graph.tensor import Tensor


class _Elementwise(Bijector):
    def __init__(self, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=0, name=name)


class Identity(VolumePreserving):
    def __init__(self, validate_args: bool = False, name: str = "identity") -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)

    def _forward(self, x: Tensor) -> Tensor:
        return x

    _inverse = _forward


class AbsoluteValue(_Elementwise):
    """Its inverse is a pair: the negative and the positive number."""

    _is_injective = False

    def _forward(self, x: Tensor) -> Tensor:
        return raw.Abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        if self.validate_args:
            y = with_dependencies([assert_non_negative(y)], y)
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        zero = zeros([], y.dtype.base_dtype)
        return zero, zero


class PowerTransform(_Elementwise):
    """`(1 + power * x) ** (1 / power)`, which is `exp(x)` in the limit of power 0."""

    power = Stored()

    def __init__(self, power: Any = 0.0, validate_args: bool = False, name: str = "power_transform") -> None:
        known = constant_value(convert_to_tensor(power))
        if known is None or known < 0:
            raise ValueError("`power` must be a constant that is not negative.")
        self._power = float(known)
        super().__init__(validate_args, name)

    def _log_image(self, x: Tensor) -> Tensor:
        return raw.Log1p(self._checked(x, 1 + x * self.power) * self.power) / self.power if self.power else x

    def _forward(self, x: Tensor) -> Tensor:
        return raw.Exp(self._log_image(x))

    def _inverse(self, y: Tensor) -> Tensor:
        log = raw.Log(self._checked(y, y))
        return raw.Expm1(log * self.power) / self.power if self.power else log

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self.power) * self._log_image(x)


class Exp(PowerTransform):
    def __init__(self, validate_args: bool = False, name: str = "exp") -> None:
        super().__init__(0.0, validate_args, name)


class Sigmoid(_Elementwise):
    def _forward(self, x: Tensor) -> Tensor:
        return raw.Sigmoid(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Log(y) - raw.Log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -raw.Softplus(x) - raw.Softplus(-x)


class Softplus(_Elementwise):
    hinge_softness = Stored()

    def __init__(
        self, hinge_softness: Any = None, validate_args: bool = False, name: str = "softplus"
    ) -> None:
        super().__init__(validate_args, name)
        self._hinge_softness = None
        if hinge_softness is not None:
            softness = convert_to_tensor(hinge_softness, name="hinge_softness")
            self._hinge_softness = self._checked(softness, raw.Abs(softness))

    def _width(self, x: Tensor) -> Any:
        return 1 if self.hinge_softness is None else cast(self.hinge_softness, x.dtype.base_dtype)

    def _forward(self, x: Tensor) -> Tensor:
        return self._width(x) * raw.Softplus(x / self._width(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._width(y) * softplus_inverse(y / self._width(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -raw.Softplus(-x / self._width(x))


class Softsign(_Elementwise):
    def _forward(self, x: Tensor) -> Tensor:
        return x / (1 + raw.Abs(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return self._checked(y, 1 - raw.Abs(y)) / (1 - raw.Abs(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -2 * raw.Log1p(raw.Abs(x))


class Square(_Elementwise):
    def _forward(self, x: Tensor) -> Tensor:
        return raw.Square(self._not_negative(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Sqrt(self._not_negative(y))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return raw.Log(2 * self._not_negative(x))

    def _not_negative(self, x: Tensor) -> Tensor:
        return with_dependencies([assert_non_negative(x)], x) if self.validate_args else x


class Gumbel(_Elementwise):
    """The Gumbel distribution's cdf."""

    loc = Stored()
    scale = Stored()

    def __init__(
        self, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool = False, name: str = "gumbel"
    ) -> None:
        super().__init__(validate_args, name)
        self._loc, scale = as_floats(loc=loc, scale=scale)
        self._scale = self._checked(scale, scale)

    def _forward(self, x: Tensor) -> Tensor:
        return raw.Exp(-raw.Exp((self.loc - x) / self.scale))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.loc - self.scale * raw.Log(-raw.Log(self._checked(y, y, 1 - y)))

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        z = (x - self.loc) / self.scale
        return -z - raw.Exp(-z) - raw.Log(self.scale)


class Kumaraswamy(_Elementwise):
    """The Kumaraswamy distribution's quantile function."""

    concentration1 = Stored()
    concentration0 = Stored()

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        name: str = "kumaraswamy",
    ) -> None:
        super().__init__(validate_args, name)
        given = as_floats(concentration1=concentration1, concentration0=concentration0)
        self._concentration1, self._concentration0 = (self._checked(x, x) for x in given)

    def _forward(self, x: Tensor) -> Tensor:
        return (-raw.Expm1(raw.Log1p(-x) / self.concentration0)) ** (1 / self.concentration1)

    def _inverse(self, y: Tensor) -> Tensor:
        return -raw.Expm1(raw.Log1p(-(y**self.concentration1)) * self.concentration0)

    def _inverse_log_det_jacobian(self, y: Tensor) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return raw.Log(a * b) + raw.Xlogy(a - 1, y) + (b - 1) * raw.Log1p(-(y**a))


class SinhArcsinh(_Elementwise):
    skewness = Stored()
    tailweight = Stored()

    def __init__(
        self,
        skewness: Any = None,
        tailweight: Any = None,
        validate_args: bool = False,
        name: str = "SinhArcsinh",
    ) -> None:
        super().__init__(validate_args, name)
        self._skewness, weight = as_floats(
            skewness=0.0 if skewness is None else skewness,
            tailweight=1.0 if tailweight is None else tailweight,
        )
        self._tailweight = self._checked(weight, weight)

    def _angle(self, x: Tensor) -> Tensor:
        return (raw.Asinh(x) + self.skewness) * self.tailweight

    def _forward(self, x: Tensor) -> Tensor:
        return raw.Sinh(self._angle(x))

    def _inverse(self, y: Tensor) -> Tensor:
        return raw.Sinh(raw.Asinh(y) / self.tailweight - self.skewness)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        def log_twice_cosh(z: Tensor) -> Tensor:
            return raw.Softplus(2 * z) - z

        return log_twice_cosh(self._angle(x)) - log_twice_cosh(raw.Asinh(x)) + raw.Log(self.tailweight)
