"""`control_flow_util`: which branch or loop an op is in. No context here is one of XLA's."""

from typing import Any

from stillflow.graph.flow import kinds
from stillflow.graph.flow.branch import Branch
from stillflow.graph.flow.context import FlowContext, finishes_in, is_within
from stillflow.graph.flow.loop import Loop, is_invariant
from stillflow.graph.operation import Operation
from stillflow.graph.tensor import Tensor


def GetContainingWhileContext(ctxt: FlowContext | None, stop_ctxt: Any = None) -> FlowContext | None:
    enclosing = ctxt.enclosing() if ctxt else ()
    return next((each for each in enclosing if isinstance(each, Loop) or each is stop_ctxt), None)


def GetContainingCondContext(ctxt: FlowContext | None) -> FlowContext | None:
    return next((each for each in (ctxt.enclosing() if ctxt else ()) if isinstance(each, Branch)), None)


def GetContainingXLAContext(ctxt: FlowContext | None) -> None:
    return None


def IsInXLAContext(op: Operation) -> bool:
    return bool(op.attrs.get("_XlaCompile"))


def InXlaContext(graph: Any) -> bool:
    return False


def EnableControlFlowV2(graph: Any) -> bool:
    return False


def GetOutputContext(op: Operation) -> FlowContext | None:
    return finishes_in(op)


def GetWhileContext(op: Operation) -> FlowContext | None:
    return GetContainingWhileContext(op.context)


def IsInWhileLoop(op: Operation) -> bool:
    return GetWhileContext(op) is not None


def IsInCond(op: Operation) -> bool:
    return GetContainingCondContext(op.context) is not None


def IsContainingContext(ctxt: FlowContext | None, maybe_containing_ctxt: FlowContext | None) -> bool:
    return is_within(ctxt, maybe_containing_ctxt)


def OpInContext(op: Operation, ctxt: FlowContext | None) -> bool:
    return is_within(op.context, ctxt)


def TensorInContext(tensor: Tensor, ctxt: FlowContext | None) -> bool:
    return OpInContext(tensor.op, ctxt)


def IsSwitch(op: Operation) -> bool:
    return op.type in kinds.SWITCH


def IsMerge(op: Operation) -> bool:
    return op.type in kinds.MERGE


def IsLoopEnter(op: Operation) -> bool:
    return op.type in kinds.ENTER


def IsLoopExit(op: Operation) -> bool:
    return op.type in kinds.EXIT


def IsLoopSwitch(op: Operation) -> bool:
    return IsSwitch(op) and op.inputs[1].op.type == "LoopCond"


def IsCondSwitch(op: Operation) -> bool:
    return IsSwitch(op) and not IsLoopSwitch(op)


def IsLoopMerge(op: Operation) -> bool:
    return IsMerge(op) and any(IsLoopEnter(x.op) and not is_invariant(x) for x in op.inputs)


def IsCondMerge(op: Operation) -> bool:
    return IsMerge(op) and not IsLoopMerge(op)


def IsLoopConstantEnter(op: Operation) -> bool:
    return IsLoopEnter(op) and op.attrs["is_constant"]


def GetLoopConstantEnter(value: Tensor) -> Operation | None:
    op = value.op
    while op.type in (*kinds.SWITCH, "Identity", "RefIdentity"):
        op = op.inputs[0].op
    return op if IsLoopConstantEnter(op) else None
