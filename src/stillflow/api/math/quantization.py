"""`tf.quantization`."""

from collections.abc import Callable
from typing import Any

from stillflow.base.named import named
from stillflow.graph.emit import emit, raw
from stillflow.graph.tensor import Tensor


def fake_quant_with_min_max_args(
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    return raw.FakeQuantWithMinMaxArgs(
        inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def fake_quant_with_min_max_args_gradient(
    gradients: Any,
    inputs: Any,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    return raw.FakeQuantWithMinMaxArgsGradient(
        gradients, inputs, min=min, max=max, num_bits=num_bits, narrow_range=narrow_range, name=name
    )


def _with_gradient(op_type: str, function_name: str) -> tuple[Callable[..., Tensor], Callable[..., Any]]:
    @named(function_name)
    def forward(
        inputs: Any,
        min: Any,
        max: Any,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return emit(op_type, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name)

    @named(f"{function_name}_gradient")
    def backward(
        gradients: Any,
        inputs: Any,
        min: Any,
        max: Any,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Any:
        attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
        return emit(f"{op_type}Gradient", gradients, inputs, min, max, name=name, **attrs)

    return forward, backward


fake_quant_with_min_max_vars, fake_quant_with_min_max_vars_gradient = _with_gradient(
    "FakeQuantWithMinMaxVars", "fake_quant_with_min_max_vars"
)
fake_quant_with_min_max_vars_per_channel, fake_quant_with_min_max_vars_per_channel_gradient = _with_gradient(
    "FakeQuantWithMinMaxVarsPerChannel", "fake_quant_with_min_max_vars_per_channel"
)


def quantize_and_dequantize(
    input: Any,
    input_min: Any,
    input_max: Any,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: str | None = None,
    narrow_range: bool = False,
) -> Tensor:
    levels = {"signed_input": signed_input, "num_bits": num_bits, "narrow_range": narrow_range}
    return raw.QuantizeAndDequantizeV2(
        input, input_min, input_max, range_given=range_given, round_mode=round_mode, name=name, **levels
    )


def quantize(
    input: Any,
    min_range: Any,
    max_range: Any,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    return raw.QuantizeV2(input, min_range, max_range, T=T, mode=mode, round_mode=round_mode, name=name)


def quantize_v2(
    input: Any,
    min_range: Any,
    max_range: Any,
    T: Any,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> tuple[Tensor, Tensor, Tensor]:
    return quantize(input, min_range, max_range, T, mode, round_mode, name)


def dequantize(
    input: Any, min_range: Any, max_range: Any, mode: str = "MIN_COMBINED", name: str | None = None
) -> Tensor:
    return raw.Dequantize(input, min_range, max_range, mode=mode, name=name)
