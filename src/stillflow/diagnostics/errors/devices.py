"""Ops that are pinned to a device which this session does not have."""

from stillflow.base.facts import MissingDevice
from stillflow.base.wording import counted, listing
from stillflow.diagnostics.errors.failure import Failure
from stillflow.graph.advice import Advice

_SOFT = "tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) or `stillflow run --soft-placement`"


def pinned(failure: Failure) -> Advice | None:
    if not isinstance(failure.fact, MissingDevice):
        return None
    graph = failure.op.graph
    for ids, path in graph.imported_files:
        if failure.op.id in ids:
            ops = [op for op in graph.get_operations() if op.id in ids and op.device]
            return Advice(
                f"{path} was saved with the devices of the machines that trained it: it pins "
                f"{counted(len(ops), 'op')} to {listing(op.device for op in ops)}.",
                f"import it with clear_devices=True, or use {_SOFT}.",
            )
    return Advice(
        f"a tf.device block, or an imported graph, asks for {failure.fact.device}.",
        f"remove the block, import with clear_devices=True, or use {_SOFT}.",
    )
