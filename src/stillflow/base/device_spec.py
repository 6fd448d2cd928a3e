"""`tf.DeviceSpec`: a device name, any part of which may be left open."""

import functools
from typing import Any

_PARTS = ("job", "replica", "task", "device_type", "device_index")


def _optional_int(value: Any) -> int | None:
    return None if value in (None, "*") else int(value)


class DeviceSpec:
    def __init__(
        self,
        job: Any = None,
        replica: Any = None,
        task: Any = None,
        device_type: str | None = None,
        device_index: Any = None,
    ) -> None:
        self.job = None if job is None else str(job)
        self.replica = _optional_int(replica)
        self.task = _optional_int(task)
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type
        self.device_index = _optional_int(device_index)

    @classmethod
    def from_string(cls, spec: str) -> "DeviceSpec":
        parts: dict[str, Any] = {}
        for piece in filter(None, spec.split("/")):
            key, *values = piece.split(":")
            if key in ("job", "replica", "task") and len(values) == 1:
                parts[key] = values[0]
                continue
            if key.upper() in ("CPU", "GPU") and len(values) < 2:
                values.insert(0, key.upper())
            elif key != "device" or len(values) != 2:
                raise ValueError(f"Unknown attribute: {key!r} in {spec!r}")
            if "device_type" in parts:
                raise ValueError(f"Cannot specify multiple device types: {spec}")
            parts.update(zip(_PARTS[3:], values))
        return cls(**parts)

    def _given(self) -> dict[str, Any]:
        return {part: value for part in _PARTS if (value := getattr(self, part)) is not None}

    def parse_from_string(self, spec: str) -> "DeviceSpec":
        vars(self).update(vars(self.from_string(spec)))
        return self

    def replace(self, **kwargs: Any) -> "DeviceSpec":
        return DeviceSpec(**(self._given() | kwargs))

    def make_merged_spec(self, dev: "DeviceSpec") -> "DeviceSpec":
        return self.replace(**dev._given())

    def merge_from(self, dev: "DeviceSpec") -> None:
        vars(self).update(dev._given())

    def to_string(self) -> str:
        text = "".join(f"/{part}:{value}" for part, value in self._given().items() if part in _PARTS[:3])
        if self.device_type is not None:
            text += f"/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        return text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())


@functools.lru_cache(maxsize=1024)
def merge_devices(outer: str, inner: str) -> str:
    """The canonical name of `inner`, with its open parts taken from `outer`."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()
