"""Sessions that span the tasks of a cluster, on Dask's `distributed`."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing_dask() -> Iterator[None]:
    """For the imports that the `cluster` extra makes possible."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"A cluster needs {error.name}. In Stillflow's clone, run: pip install '.[cluster]'",
            name=error.name,
        ) from None
