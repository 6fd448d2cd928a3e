"""Layers whose settings are kept, resolved and serialized by their names."""

import numbers
from typing import TYPE_CHECKING, Any

from stillflow.frameworks.layers import activations, constraints, initializers, regularizers
from stillflow.frameworks.layers.layer import Layer

# By the last word of a setting's name: the module that looks it up and serializes it.
_CATALOGS: dict[str, Any] = {
    "activation": activations,
    "initializer": initializers,
    "regularizer": regularizers,
    "constraint": constraints,
}


def _catalog(setting: str) -> Any:
    return _CATALOGS.get(setting.rpartition("_")[2])


def int_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    """One integer for each of `n` axes."""
    try:
        values = tuple(map(int, (value,) * n if isinstance(value, numbers.Integral) else value))
    except (TypeError, ValueError):
        values = ()
    if len(values) != n:
        raise ValueError(f"The `{name}` argument must be a tuple of {n} integers. Received: {value}")
    return values


class ConfiguredLayer(Layer):
    _settings: tuple[str, ...] = ()

    if TYPE_CHECKING:

        def __getattr__(self, setting: str) -> Any: ...

    def _configure(self, **settings: Any) -> None:
        """Keeps each setting in an attribute of its name, and lists it in the config."""
        for name, value in settings.items():
            setattr(self, name, value if _catalog(name) is None else _catalog(name).get(value))
        self._set_untracked(_settings=(*self._settings, *settings))

    @staticmethod
    def _affine_settings(arguments: dict[str, Any], *kernels: str) -> dict[str, Any]:
        """Of a constructor's arguments, those about the activation, the bias and these kernels."""
        kinds = ("initializer", "regularizer", "constraint")
        names = [f"{weight}_{kind}" for kind in kinds for weight in (*kernels, "bias")]
        return {name: arguments[name] for name in ("activation", "use_bias", *names, "activity_regularizer")}

    def _weight(self, name: str, shape: Any, setting: str | None = None, **options: Any) -> Any:
        """A weight that follows the settings `<setting>_initializer`, `_regularizer` and `_constraint`."""
        for kind in ("initializer", "regularizer", "constraint"):
            options.setdefault(kind, getattr(self, f"{setting or name}_{kind}", None))
        return self.add_weight(name=name, shape=shape, **options)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for name in self._settings:
            value = getattr(self, name)
            config[name] = value if _catalog(name) is None else _catalog(name).serialize(value)
        return config
