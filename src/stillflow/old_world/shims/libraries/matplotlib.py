"""Matplotlib 2 and 3.1."""

import operator
from typing import Any

import matplotlib.style
import numpy as np

_LISTED_SETTINGS = ("pgf.preamble", "text.latex.preamble")
_REMOVED_SETTINGS = ("axes.hold", "backend.qt4", "backend.qt5", "savefig.frameon", "text.latex.unicode")
_RENAMED_MAPS = {"spectral": "nipy_spectral", "Vega10": "tab10", "Vega20": "tab20"}

first_label, legend_handles, w_xaxis, w_yaxis, w_zaxis = (
    property(operator.attrgetter(name)) for name in ("label1", "legend_handles", "xaxis", "yaxis", "zaxis")
)


def set_setting(settings: Any, key: str, value: Any) -> None:
    """A LaTeX preamble could be a list of lines."""
    if key not in _REMOVED_SETTINGS:
        is_lines = key in _LISTED_SETTINGS and isinstance(value, (list, tuple))
        settings[key] = "\n".join(value) if is_lines else value


def update_settings(settings: Any, other: Any = (), /, **more: Any) -> None:
    for key, value in dict(other, **more).items():
        set_setting(settings, key, value)


def _todays_style(style: Any) -> Any:
    if isinstance(style, list):
        return list(map(_todays_style, style))
    is_seaborn = isinstance(style, str) and style.startswith("seaborn") and "v0_8" not in style
    return style.replace("seaborn", "seaborn-v0_8", 1) if is_seaborn else style


def use_style(style: Any) -> None:
    matplotlib.style.use(_todays_style(style))


def style_context(style: Any, after_reset: bool = False) -> Any:
    return matplotlib.style.context(_todays_style(style), after_reset)


def get_cmap(name: Any = None, lut: int | None = None) -> Any:
    found = matplotlib.colormaps.get_cmap(_RENAMED_MAPS.get(name, name) if isinstance(name, str) else name)
    return found.resampled(lut) if lut and found is not name else found


def register_cmap(name: str | None = None, cmap: Any = None, data: Any = None, lut: int = 256) -> None:
    if cmap is None:
        cmap = matplotlib.colors.LinearSegmentedColormap(str(name), data, lut)
    matplotlib.colormaps.register(cmap, name=name, force=True)


def normpdf(x: Any, mu: Any, sigma: Any) -> Any:
    return np.exp(-0.5 * ((x - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))


def bivariate_normal(
    X: Any,
    Y: Any,
    sigmax: float = 1.0,
    sigmay: float = 1.0,
    mux: float = 0.0,
    muy: float = 0.0,
    sigmaxy: float = 0.0,
) -> Any:
    from scipy.stats import multivariate_normal

    normal = multivariate_normal([mux, muy], [[sigmax**2, sigmaxy], [sigmaxy, sigmay**2]])
    return normal.pdf(np.stack(np.broadcast_arrays(X, Y), -1))


def hold(b: Any = True) -> None:
    """Axes always keep what has been drawn."""
    if not b:
        raise NotImplementedError("hold(False) was last in Matplotlib 2.2. Call cla() before each plot.")


def hold_axes(self: Any, b: Any = True) -> None:
    hold(b)


def set_axis_bgcolor(self: Any, color: Any) -> None:
    self.set_facecolor(color)


def set_color_cycle(self: Any, clist: Any) -> None:
    if clist is None:
        self.set_prop_cycle(None)
    else:
        self.set_prop_cycle(color=clist)


def current_axes(self: Any, **options: Any) -> Any:
    """It made new axes unless the current ones had the projection asked for."""
    wanted = "polar" if options.get("polar") else options.get("projection")
    if not options or (self.axes and wanted in (None, self.gca().name)):
        return self.gca()
    return self.add_subplot(**options)


def gca(**options: Any) -> Any:
    from matplotlib import pyplot

    return current_axes(pyplot.gcf(), **options)


def add_axes_3d(self: Any, fig: Any, *more: Any, auto_add_to_figure: bool = True, **options: Any) -> None:
    """The axes added themselves. Without that the figure is blank."""
    from mpl_toolkits.mplot3d import Axes3D

    Axes3D.__init__(self, fig, *more, **options)
    if auto_add_to_figure:
        fig.add_axes(self)


def set_window_title(self: Any, title: str) -> None:
    if self.manager is not None:
        self.manager.set_window_title(title)


def tostring_rgb(self: Any) -> bytes:
    return np.asarray(self.buffer_rgba())[..., :3].tobytes()
