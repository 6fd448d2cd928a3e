"""What NumPy 1's promotion costs a tight loop. Run it with and without `stillflow run --no-shims`."""

import timeit

import numpy as np

VALUES = {
    "number": 1.5,
    "double": np.float64(1.5),
    "single": np.float32(1.5),
    "step": np.int32(7),
    "row": np.ones(8, np.float32),
}
EXPRESSIONS = ["number * 2.5", "double * 2.5", "single * 2.5", "step * 12800", "row + row", "row * 2.5"]

for expression in [*EXPRESSIONS, "np.maximum(row, 0)"]:
    # The least of many short runs, which a busy machine disturbs little.
    seconds = min(timeit.repeat(expression, number=2000, repeat=100, globals={**globals(), **VALUES}))
    print(f"{expression:20} {seconds / 2000 * 1e9:6.0f} ns")
