"""The primitives that the host tier computes by a kernel of ours, and not by NumPy."""

import functools

import numpy as np

from stillflow.graph.kernel import Kernel
from stillflow.graph.primitive import Lowerings
from stillflow.native import resize
from stillflow.ops.image import taps
from stillflow.ops.image.resize import bilinear
from stillflow.runtime.ir.nodes import KernelNode


@functools.lru_cache(maxsize=1024)
def _taps(axis: taps.Axis) -> resize.AxisTaps:
    return resize.AxisTaps(axis.source, *taps.linear(axis))


def _bilinear(k: Kernel, images: np.ndarray, rows: taps.Axis, columns: taps.Axis) -> np.ndarray | None:
    if not resize.pays(len(images) * rows.target * columns.target * images.shape[3]):
        return None
    return resize.bilinear(images, _taps(rows), _taps(columns))


LOWERINGS: Lowerings = {bilinear: _bilinear}


def beats_compiled_code(node: KernelNode) -> bool:
    return resize.IS_AVAILABLE and node.kind == "ResizeBilinear"
