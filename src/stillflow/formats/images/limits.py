"""The limit on what an image's header may claim."""

import math

MAX_BYTES = 1 << 30
"""The most memory that one decoded image or animation may take."""


def check_size(*sizes: int, itemsize: int = 1) -> None:
    """Refuses a header that claims no pixels, or too many."""
    if min(sizes) < 1 or math.prod(sizes) * itemsize > MAX_BYTES:
        raise ValueError(
            f"its header claims a size of {' x '.join(map(str, sizes))}, "
            f"and a decoded image must take between 1 and {MAX_BYTES:,} bytes"
        )
