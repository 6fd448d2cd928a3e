"""`tensorflow.python.ops.control_flow_ops`."""

from stillflow.api.control_flow.branches import case_with as _case_helper
from stillflow.graph.flow.branch import Branch as CondContext
from stillflow.graph.flow.context import FlowContext as ControlFlowContext
from stillflow.graph.flow.loop import Loop as WhileContext
