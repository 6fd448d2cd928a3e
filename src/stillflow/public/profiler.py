"""`tf.profiler`."""

from stillflow.base.protos import AdviceProto, GraphNodeProto, MultiGraphNodeProto, OpLogProto
from stillflow.frameworks.profiler.analysis import Profiler, advise, profile, write_op_log
from stillflow.frameworks.profiler.options import ProfileOptionBuilder
