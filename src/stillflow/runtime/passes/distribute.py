"""In a cluster, replaces the nodes of other tasks by calls to them. `cluster/stages.py` finds the split."""

from stillflow.runtime.ir.code import Code
from stillflow.runtime.passes.context import Context


def distribute(code: Code, context: Context) -> None:
    if context.distribute is not None:
        context.distribute(code)
