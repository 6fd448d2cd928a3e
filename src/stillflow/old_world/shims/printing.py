"""NumPy 1's text for numbers: `0.5`, where NumPy 2 writes `np.float32(0.5)`."""

import contextlib

import numpy as np


def restore_printing() -> None:
    """For everyone, since it is `logging`, `pprint` or `csv` that turns old code's numbers into text."""
    np.set_printoptions(legacy="1.25")
    # From NumPy 2.1 the options are a context variable, so a new thread starts from its private default.
    with contextlib.suppress(ImportError):
        from numpy._core.printoptions import default_format_options_dict, format_options

        default_format_options_dict["legacy"] = format_options.get()["legacy"]
