"""The tasks of a cluster: their names, their addresses, and which of them a device name means."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from stillflow.base.device_spec import DeviceSpec
from stillflow.base.errors import InvalidArgumentError


class Task(NamedTuple):
    job: str
    number: int

    def __str__(self) -> str:
        return f"/job:{self.job}/replica:0/task:{self.number}"

    def matches(self, device: str) -> bool:
        spec = DeviceSpec.from_string(device)
        return spec.job in (None, self.job) and spec.task in (None, self.number) and not spec.replica


class Membership(NamedTuple):
    """A cluster as one of its tasks sees it."""

    own: Task
    addresses: Mapping[Task, str]

    def filtered(self, device_filters: Iterable[str]) -> "Membership":
        filters = list(device_filters) or [""]
        kept = [task for task in self.addresses if task == self.own or any(map(task.matches, filters))]
        return Membership(self.own, {task: self.addresses[task] for task in kept})

    def find(self, device: str) -> Task | None:
        """The task that a device name means. Where it leaves a choice, that is the own task."""
        return next((task for task in (self.own, *sorted(self.addresses)) if task.matches(device)), None)


def split_address(address: str) -> tuple[str, int]:
    host, colon, port = address.strip().rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
        raise InvalidArgumentError.of(
            f"Could not parse port from {address!r}. A task's address is host:port, such as localhost:2222."
        )
    return host.strip("[]") or "localhost", int(port)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
