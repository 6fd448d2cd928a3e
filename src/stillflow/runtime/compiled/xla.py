"""The settings that JAX runs under for us, without changing them for a program that uses JAX itself."""

import contextlib
import logging
from collections.abc import Iterator

import jax

x64 = jax.enable_x64
# Without this XLA copies a variable, rather than order its readers before the update in place.
OPTIONS = {"xla_cpu_copy_insertion_use_region_analysis": True}
# JAX reports each backend that it lacks at this level, which `tf.app.run` shows.
logging.getLogger("jax._src.xla_bridge").addFilter(
    lambda record: "Unable to initialize" not in str(record.msg)
)


def _start_backend() -> None:
    """Unless the program has started JAX itself, calls run on the caller's thread: handing over is slow."""
    setting = "jax_cpu_enable_async_dispatch"
    before = jax.config.read(setting)
    jax.config.update(setting, False)
    try:
        jax.devices()
    finally:
        jax.config.update(setting, before)


_start_backend()


@contextlib.contextmanager
def tracing_settings() -> Iterator[None]:
    with (
        x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision("highest"),
        jax.disable_jit(False),
        jax.debug_nans(False),
    ):
        yield
