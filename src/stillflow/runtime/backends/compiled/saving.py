"""Puts a compiled segment in the cache on disk, and takes it out without tracing or compiling."""

import contextlib
import os
import pickle
from collections.abc import Sequence
from typing import Any

import jax
import jaxlib
import ml_dtypes
import numpy as np
from jax.experimental import serialize_executable

from stillflow.base.code_cache import CodeCache
from stillflow.base.cores import intra_op_threads
from stillflow.graph.kernel import NotCompilable
from stillflow.native import calling, processor
from stillflow.native.registers import registers
from stillflow.runtime.backends.compiled.obstacle import Obstacle, Untraceable


def _surroundings() -> bytes:
    """All that decides the machine code, apart from the segment and our own sources."""
    versions = [module.__version__ for module in (jax, jaxlib, np, ml_dtypes)]
    devices = [(x.device_kind, x.client.platform_version) for x in jax.devices()]
    settings = sorted(jax.config.values.items()), os.environ.get("XLA_FLAGS")
    cpu = processor.identity(), registers(), intra_op_threads()
    return repr((versions, devices, settings, cpu)).encode()


def is_certain(error: BaseException | None) -> bool:
    """Whether it would happen again, unlike a shortage of memory or of stack."""
    return error is None or (
        isinstance(error, (Untraceable, NotCompilable)) and is_certain(error.__context__)
    )


class SavedSegment:
    """One segment's place in the cache. Use it under the settings that tracing runs with."""

    def __init__(self, cache: CodeCache, digest: bytes) -> None:
        self._cache = cache
        self._key = digest + _surroundings()

    def load(self) -> tuple[Any, Any] | Obstacle | None:
        """The compiled code and what was saved with it, or else what was in its way."""
        if (entry := self._cache.get(self._key)) is None:
            return None
        # Whatever goes wrong with an entry, compiling afresh is the cure.
        with contextlib.suppress(Exception):
            if isinstance(found := pickle.loads(entry), Obstacle):
                return found
            kernels, device_ids, code, outputs = found
            calling.register(kernels)
            platform, ids = device_ids
            devices = [device for device in jax.devices(platform) if device.id in ids]
            return serialize_executable.deserialize_and_load(*code, platform, devices), outputs  # type: ignore[call-arg]
        return None

    def save_obstacle(self, obstacle: Obstacle) -> None:
        self._cache.put(self._key, pickle.dumps(obstacle))

    def save(self, compiled: Any, outputs: Any, kernels: Sequence[Any]) -> None:
        # JAX cannot serialize every executable, and says so with several classes of error.
        with contextlib.suppress(Exception):
            devices = compiled.runtime_executable().local_devices()
            device_ids = devices[0].platform, [device.id for device in devices]
            code = serialize_executable.serialize(compiled)
            self._cache.put(self._key, pickle.dumps((kernels, device_ids, code, outputs)))
