"""Reshapes that ask for the wrong number of values, and the mismatches that follow from them."""

import math
from typing import Any

import numpy as np

from stillflow.base import shapes
from stillflow.base.facts import UnequalSizes, UnexpectedShape, WrongCount
from stillflow.base.provenance import describe
from stillflow.base.wording import listing
from stillflow.diagnostics.errors.failure import Failure
from stillflow.diagnostics.graphs import before_rearranging, located, variable_behind
from stillflow.graph.advice import Advice, BadNode, guess
from stillflow.graph.inference import constant_elements, constant_value
from stillflow.graph.walking import upstream

_TYPES_BY_SIZE = {
    1: ["uint8"],
    2: ["uint16", "int16", "float16"],
    4: ["float32", "int32"],
    8: ["float64", "int64"],
}


def _times(count: int, wanted: int) -> str:
    words = {2: "twice", 0.5: "half", 0.25: "a quarter of"}
    return words.get(
        count / wanted, f"{count // wanted} times" if count > wanted else f"1/{wanted // count} of"
    )


def raw_bytes(failure: Failure) -> Advice | None:
    """The values come straight from `decode_raw`, and their number is not the one that is needed."""
    op = failure.op
    if not failure.is_bad_reshape and not isinstance(failure.fact, UnexpectedShape):
        return None
    for tensor, value in zip(op.inputs, failure.inputs):
        decoder = before_rearranging(tensor).op
        wanted = shapes.size_of((op.outputs[0] if op.type == "Reshape" else tensor).static_shape)
        if decoder.type == "DecodeRaw" and wanted and wanted != value.size:
            dtype = decoder.outputs[0].dtype
            holder = describe(failure.sources[-1:]) or "the data"
            gives = f"{holder}, decoded as {dtype.name} by {located(decoder)}, gives {value.size} values"
            return _raw_advice(gives, value, wanted, dtype.size)
    return None


def _raw_advice(gives: str, value: np.ndarray, wanted: int, item_size: int) -> Advice:
    count = value.size
    if value.tobytes().startswith((b"\xff\xd8\xff", b"\x89PNG")):
        return Advice(f"{gives}: they are a JPEG or PNG file, not pixels.", "use tf.image.decode_image.")
    if count and count * item_size / wanted in _TYPES_BY_SIZE:
        size = count * item_size // wanted
        best, *others = _TYPES_BY_SIZE[size]
        alternatives = [f"tf.{name}" for name in others] + ["4 channels"] * (count == 4 * wanted)
        return guess(
            f"{gives}, exactly {_times(count, wanted)} the {wanted} that are wanted, so it was written with "
            f"{size}-byte values.",
            f"decode it as tf.{best}, which would fit"
            + f" (so would {listing(alternatives)})." * bool(others)
            + "." * (not others),
        )
    if count in (3 * wanted, wanted / 3, wanted * 4 / 3):
        return guess(
            f"{gives}, not {wanted}: the image has another number of channels.", "correct the shape."
        )
    return guess(
        f"{gives}, not {wanted}: it was written with another size.",
        "resize before writing, or store each record's shape in it and reshape to that.",
    )


def _flattening(shape: Any, target: Any) -> str | None:
    """The fix for a reshape to [-1, ...] whose rows are not the size of one example."""
    if shape is None or target is None or len(shape) < 2 or None in (*shape[1:], *target[1:]):
        return None
    each, asked = math.prod(shape[1:]), math.prod(target[1:])
    if each == asked or len(target) < 2:
        return None
    sizes = " x ".join(map(str, shape[1:])) + f" = {each}" * (len(shape) > 2)
    return f"each example has {sizes} values, not {asked}"


def multiplied_batch(failure: Failure) -> Advice | None:
    rows = [value.shape[0] for value in failure.inputs if getattr(value, "shape", ())]
    if len(set(rows[:2])) < 2 or not failure.is_unequal_pair:
        return None
    for op in upstream([failure.op], failure.fed):
        target = constant_value(op.inputs[1]) if op.type == "Reshape" else None
        if target is None or target.size < 2 or target[0] != -1:
            continue
        shape = failure.shape_of(op.inputs[0])
        if (misfit := _flattening(shape, target.tolist())) is None:
            continue
        each, asked = math.prod(shape[1:]), int(math.prod(target[1:]))
        for batch, made in (rows[:2], rows[1::-1]):
            if batch * each == made * asked:
                return Advice(
                    f"{located(op)} turned {(batch, *shape[1:])} into "
                    f"{(made, *target[1:].tolist())}: {misfit}, "
                    f"so the -1 made {made} rows out of {batch}.",
                    f"reshape to [-1, {each}] or use tf.layers.flatten, and size the next layer to match.",
                )
    return None


def _wrong_count(name: str, shape: Any, target: Any) -> Advice:
    cause = f"{name} has shape {shapes.show(shape)}, which does not fill {target}"
    if (misfit := _flattening(shape, target)) and target[0] in (-1, None, shape[0]):
        return Advice(
            f"{cause}: {misfit}.", "take the sizes from the tensor's own shape, or use tf.layers.flatten."
        )
    if shape and len(shape) > 1 and target and not misfit and target[0] not in (-1, shape[0]):
        return guess(
            f"{cause}: the batch has {shape[0]} rows, and the reshape has {target[0]} built in.",
            "write -1 for the batch size.",
        )
    return Advice(f"{cause}.")


def wrong_count(failure: Failure) -> Advice | None:
    if not failure.is_bad_reshape:
        return None
    value, target = failure.inputs
    return _wrong_count(failure.op.inputs[0].op.name, value.shape, target.tolist())


def static_reshape(node: BadNode) -> Advice | None:
    if node.op_type != "Reshape" or not isinstance(node.fact, WrongCount):
        return None
    value, target = node.inputs
    return _wrong_count(value.op.name, value.static_shape, constant_elements(target))


def misfit_weights(node: BadNode) -> Advice | None:
    if node.op_type not in ("MatMul", "Conv2D") or not isinstance(node.fact, UnequalSizes):
        return None
    x, weights = node.inputs
    named = located(variable_behind(weights) or weights.op)
    has, takes = x.static_shape[-1], weights.static_shape[-2]
    if (
        node.attrs.get("transpose_a")
        or node.attrs.get("transpose_b")
        or node.attrs.get("data_format") == "NCHW"
    ):
        return None
    unit = "columns" if node.op_type == "MatMul" else "channels"
    cause = f"{located(x.op)} has {has} {unit}, but {named}, of shape {weights.shape}, takes {takes}."
    if has == weights.static_shape[-1]:
        return guess(f"{cause} Its last two sizes are swapped.", "weights are shaped [..., inputs, outputs].")
    return Advice(cause, f"make that size {has}.")
