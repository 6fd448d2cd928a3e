"""`tensorflow.python.ops.control_flow_util`."""

from stillflow.api.extending.flow_queries import InXlaContext as GraphOrParentsInXlaContext
