"""The gauges in which libraries note what a process has used. Their values never leave it."""

from typing import Any, ClassVar


class _Cell:
    def __init__(self, value: Any) -> None:
        self._value = value

    def set(self, value: Any) -> None:
        self._value = value

    def value(self) -> Any:
        return self._value


class _Gauge:
    _initial: ClassVar[Any]

    def __init__(self, name: str, description: str, *labels: str) -> None:
        self._name, self._labels = name, labels
        self._cells: dict[tuple[str, ...], _Cell] = {}

    def get_cell(self, *labels: str) -> _Cell:
        if len(labels) != len(self._labels):
            raise ValueError(f"The gauge {self._name} takes the labels {self._labels}, not {labels}.")
        return self._cells.setdefault(labels, _Cell(self._initial))


class BoolGauge(_Gauge):
    _initial = False


class IntGauge(_Gauge):
    _initial = 0


class StringGauge(_Gauge):
    _initial = ""
