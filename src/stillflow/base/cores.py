"""How many cores this process may use, and how many threads one op may."""

import math
import os
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_intra_op: int | None = None
default_intra_op = 0
"""What `tf.config.threading` has asked for."""


def _quota(folder: Path, names: tuple[str, ...]) -> float:
    try:
        quota, period = (int(word) for name in names for word in (folder / name).read_text().split())
    except (OSError, ValueError):  # version 2 says "max" for no limit, and version 1 says -1
        return math.inf
    return quota / period if quota > 0 else math.inf


def _cgroup_cores() -> float:
    """The least quota of this process's group and those above it.

    loky and Dask miss the groups in between, which is where systemd and Slurm put their limits.
    """
    try:
        memberships = [line.split(":", 2) for line in _MEMBERSHIP.read_text().splitlines()]
    except OSError:
        return math.inf
    quotas = [math.inf]
    for _, controllers, path in memberships:
        group = PurePosixPath(path.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                quotas.append(_quota(_CGROUPS / level, ("cpu.max",)))
            elif "cpu" in controllers.split(","):
                quotas.append(_quota(_CGROUPS / "cpu" / level, ("cpu.cfs_quota_us", "cpu.cfs_period_us")))
    return min(quotas)


def usable_cores() -> int:
    """By its affinity and its cgroup quota. A part of a core counts as one."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(allowed, _cgroup_cores()))


def settle_intra_op_threads(wanted: int) -> None:
    """As in TensorFlow, a process's first session decides for all. 0 asks for the default."""
    global _intra_op
    if _intra_op is None:
        setting = os.environ.get("TF_NUM_INTRAOP_THREADS", "")
        choices = wanted, default_intra_op, int(setting) if setting.isdecimal() else 0, usable_cores()
        _intra_op = min(next(count for count in choices if count > 0), usable_cores())


def intra_op_threads() -> int:
    """Asking settles it, since a pool is about to be made in this size."""
    settle_intra_op_threads(0)
    assert _intra_op is not None
    return _intra_op
