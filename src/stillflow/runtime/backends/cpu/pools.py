"""Max pools on our own kernel, which finds each window's maximum and winner in one pass."""

from stillflow.graph.kernel import Array
from stillflow.native import max_pool
from stillflow.ops.nn import selection
from stillflow.ops.nn.numerics import lowest
from stillflow.ops.nn.windows import Window
from stillflow.runtime.backends.cpu.convolution import channel_axes


def _pays(window: Window, x: Array) -> bool:
    return not window.is_empty and max_pool.pays(x, window.tap_count)


def _pool(window: Window, x: Array) -> tuple[Array, Array]:
    padded = window.padded(x, lowest(x.dtype))
    return max_pool.maxima_and_winners(padded, *channel_axes(window, padded))


def maxima(window: Window, x: Array, floor: Array) -> Array:
    return window.k.xp.maximum(_pool(window, x)[0], floor) if _pays(window, x) else None


def winners(window: Window, x: Array) -> Array:
    if not _pays(window, x):
        return None
    largest, taps = _pool(window, x)
    # The kernel cannot tell padding from the image, so it takes tap 0 for each window's first element.
    is_shifted = any(slide.before for slide in window.slides)
    return selection.first_unless_beaten(window, x, largest, taps) if is_shifted else taps
