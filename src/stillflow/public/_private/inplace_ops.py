"""`tensorflow.python.ops.inplace_ops`."""

from stillflow.api.array.row_updates import (
    alias_inplace_add,
    alias_inplace_sub,
    alias_inplace_update,
    empty,
    empty_like,
    inplace_add,
    inplace_sub,
    inplace_update,
)
