"""`tf.contrib.training.HParams`: named settings that keep the types of their first values."""

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

from stillflow.base.arguments import not_supported
from stillflow.base.text import as_text

_ASSIGNMENT = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*"
    r"(?:\[(?P<items>[^\]]*)\]\s*|(?P<single>[^,\[]*))(?:,\s*|$)"
)
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def _from_text(name: str, kind: type, text: str, whole: str) -> Any:
    try:
        if kind is bool:
            return _BOOLEANS[text] if text in _BOOLEANS else bool(int(text))
        return kind(text)
    except (TypeError, ValueError):
        raise ValueError(
            f"Could not parse hparam {name!r} of type {kind.__name__!r} with value {text!r} in {whole}"
        ) from None


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """Reads `a=1,b=[2,3],c[4]=5`. The last form gives a dict from indices to values."""
    parsed: dict[str, Any] = {}
    position = 0
    while position < len(values):
        if (match := _ASSIGNMENT.match(values, position)) is None:
            raise ValueError(
                f"Malformed hyperparameter value: {values[position:]}. Write name=value,name=[a,b]."
            )
        position = match.end()
        name, index, items, single = match.group("name", "index", "items", "single")
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter type for {name}. The names are {', '.join(type_map)}.")
        if items is None:
            value = _from_text(name, type_map[name], single, values)
        elif index is None:
            value = [_from_text(name, type_map[name], item, values) for item in re.findall("[^ ,]+", items)]
        else:
            raise ValueError(f"Assignment of a list to a list index: {match.group()}")
        target: Any
        target, key = (parsed, name) if index is None else (parsed.setdefault(name, {}), int(index))
        if not isinstance(target, dict) or key in target:
            raise ValueError(f"Multiple assignments to variable {name!r} in {values}")
        target[key] = value
    return parsed


def _converted(name: str, kind: type, value: Any) -> Any:
    """`value` as a `kind`, if that changes neither what it is nor what it means."""
    if kind is type(None):
        return value
    if issubclass(kind, (str, bytes)):
        fits = isinstance(value, (str, bytes))
        value = as_text(value) if fits and issubclass(kind, str) else value
    elif issubclass(kind, numbers.Number):
        wanted = numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Number
        fits = isinstance(value, wanted) and isinstance(value, bool) == (kind is bool)
    else:
        fits = True
    if not fits:
        raise ValueError(f"Could not cast hparam {name!r} of type '{kind}' from value {value!r}")
    make: Any = kind
    return value if type(value) is kind or callable(value) else make(value)


class HParams:
    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            not_supported("Making HParams from an HParamDef message")
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        """For each name: the type of the value or its items, and whether it is a list."""
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved: {name}. To change a value, use set_hparam.")
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ValueError(f"Multi-valued hyperparameters cannot be empty: {name}")
        self._hparam_types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def _checked(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list and not isinstance(value, list):
            raise ValueError(f"Must pass a list for multi-valued parameter: {name}.")
        if isinstance(value, list) and not is_list:
            raise ValueError(f"Must not pass a list for single-valued parameter: {name}")
        return [_converted(name, kind, item) for item in value] if is_list else _converted(name, kind, value)

    def set_hparam(self, name: str, value: Any) -> None:
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        vars(self).update({name: self._checked(name, value) for name, value in values_dict.items()})
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> Self:
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> Self:
        return self.override_from_dict(
            parse_values(values, {name: kind for name, (kind, _) in self._hparam_types.items()})
        )

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self:
            return default
        if default is not None:
            self._checked(key, default)
        return getattr(self, key)

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
