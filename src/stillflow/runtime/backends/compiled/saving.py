"""Puts a compiled segment in the cache on disk, and takes it out without tracing or compiling."""

import contextlib
import json
import os
import pickle
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import jax
import jaxlib
import ml_dtypes
import numpy as np
from jax.experimental import serialize_executable

from stillflow.base.code_cache import CodeCache, open_cache
from stillflow.base.cores import intra_op_threads
from stillflow.graph.kernel import NotCompilable
from stillflow.native import calling, processor
from stillflow.runtime.backends.compiled.fingerprint import segment_digest
from stillflow.runtime.devices import xla
from stillflow.runtime.execution.boundary import Boundary, Obstacle
from stillflow.runtime.ir.nodes import Node, every_node


def _surroundings() -> bytes:
    """All that decides the machine code, apart from the segment and our own sources."""
    versions = [module.__version__ for module in (jax, jaxlib, np, ml_dtypes)]
    devices = [(x.device_kind, x.client.platform_version) for x in jax.devices()]
    settings = sorted(jax.config.values.items()), xla.OPTIONS, os.environ.get("XLA_FLAGS")
    return repr((versions, devices, settings, processor.identity(), intra_op_threads())).encode()


def _is_certain(error: BaseException | None) -> bool:
    """Whether it would happen again, unlike a shortage of memory or of stack."""
    return error is None or (isinstance(error, (Obstacle, NotCompilable)) and _is_certain(error.__context__))


class SavedSegment:
    """One segment's place in the cache. Use it under the settings that tracing runs with."""

    def __init__(self, cache: CodeCache, digest: bytes, nodes: Sequence[Node]) -> None:
        self._cache = cache
        self._nodes = list(every_node(nodes))
        self._key = digest + _surroundings()

    @contextlib.contextmanager
    def remembering_obstacles(self) -> Iterator[None]:
        """Raises the obstacle that tracing met before, which it may take most of a trace to reach."""
        key = self._key + b"obstacle"
        if (entry := self._cache.get(key)) is not None:
            position, reason, slot = json.loads(entry)
            raise Obstacle(self._nodes[position], reason, slot)
        try:
            yield
        except Obstacle as obstacle:
            if _is_certain(obstacle) and obstacle.node in self._nodes:
                found = self._nodes.index(obstacle.node), str(obstacle), obstacle.key
                self._cache.put(key, json.dumps(found).encode())
            raise

    def load(self) -> tuple[Any, Any] | None:
        """The compiled code and what was saved with it."""
        if (entry := self._cache.get(self._key)) is None:
            return None
        # Whatever goes wrong with an entry, compiling afresh is the cure.
        with contextlib.suppress(Exception):
            kernels, device_ids, code, findings = pickle.loads(entry)
            calling.register(kernels)
            platform, ids = device_ids
            devices = [device for device in jax.devices(platform) if device.id in ids]
            binary, inputs, outputs = code
            return serialize_executable.deserialize_and_load(
                binary, inputs, outputs, platform, devices
            ), findings
        return None

    def save(self, compiled: Any, findings: Any) -> None:
        # JAX cannot serialize every executable, and says so with several classes of error.
        with contextlib.suppress(Exception):
            devices = compiled.runtime_executable().local_devices()
            device_ids = devices[0].platform, [device.id for device in devices]
            code = serialize_executable.serialize(compiled)
            self._cache.put(self._key, pickle.dumps((calling.used_kernels(), device_ids, code, findings)))


def place_in_cache(
    boundary: Boundary, passed_constants: Collection[int], signature: Any
) -> SavedSegment | None:
    cache = open_cache()
    digest = cache and segment_digest(boundary, passed_constants, signature)
    return SavedSegment(cache, digest, boundary.nodes) if cache and digest else None
