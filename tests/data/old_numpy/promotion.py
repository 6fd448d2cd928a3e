"""Prints the type and value of mixed arithmetic. promotion.txt is its output under NumPy 1.18.5."""

import functools
import logging
import operator
import sys
import threading

import numpy as np

names = {
    "np": np,
    "functools": functools,
    "operator": operator,
    "step": np.int32(300000),
    "level": np.uint8(200),
    "loss": np.float32(0.1),
    "half": np.float16(1000),
    "scale": np.sqrt(2.0),
    "pixels": np.uint8([3, 250]),
    "small": np.int8([3, -100]),
    "weights": np.float32([0.1, 3]),
    "rank0": np.array(200, np.uint8),
}
EXPRESSIONS = """
    step * 12800; 12800 * step; step << 20; step ** 2; divmod(step, 2 ** 32); step + step; step * 2 ** 70
    level + 100; 100 - level; level - level; level & -2; level / 3; sum(pixels); rank0 + 100; True + level
    loss + 1; loss * 0.1; 1 / loss; loss + loss; loss == 0.1; 0.1 < loss; loss + 1j; half * 100; loss % 1
    functools.reduce(operator.add, weights, 0); eval("loss * 3"); np.int64(3) * 2 ** 64; np.uint64(3) + 1
    pixels + 10; pixels * 256; pixels - -1; -2 * pixels; pixels + np.int64(10); pixels + step; pixels * 0.5
    pixels * loss; pixels + rank0; small + level; small + 127; small + 128; small * np.uint8(2); pixels < -1
    weights * scale; scale * weights; weights / step; weights / 255; weights * 65536; weights * 1e39
    weights == np.float64(0.1); weights + np.array(2.0); weights[1:] ** np.int64(2)
    weights + 1j; weights + [1, 2]
    operator.iadd(pixels.copy(), np.int64(10)); operator.iadd(pixels.copy(), 300); [1] * np.uint8(2)
    operator.imul(weights.copy(), scale); np.ma.array(weights).data * scale; np.matrix(weights) + scale
    np.maximum(weights, scale); np.minimum(pixels, 300); np.power(loss, 2); np.subtract(pixels, -10)
    np.add.reduce(pixels); np.multiply(weights, scale, out=np.zeros(2)); isinstance(np.add, np.ufunc)
    np.clip(weights, -scale, scale); np.clip(weights, a_min=None, a_max=scale); weights.clip(max=scale)
    np.where(pixels > 9, pixels, -1); np.where(weights > 1, weights, scale); np.where(pixels > 9)[0]
    np.array([-1, 300], np.uint8); np.asarray(-1, "uint16"); np.linspace(loss, half, 2); np.fft.rfft(weights)
"""

for expression in EXPRESSIONS.replace("\n", ";").split(";"):
    if expression.strip():
        value = np.asarray(eval(expression.strip(), {**globals(), **names}))
        print(expression.strip(), "->", value.dtype, *(f"{number:.12g}" for number in value.ravel().tolist()))

row = [names["loss"], names["level"], np.float32(1e7), np.bool_(True), np.str_("a"), np.bytes_(b"b")]
logging.basicConfig(stream=sys.stdout)
logging.error("%r", row)
np.set_printoptions(precision=3)
thread = threading.Thread(target=print, args=[row, {"a": np.zeros(2000)}])
thread.start()
thread.join()
