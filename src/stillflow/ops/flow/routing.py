"""The ops that branches and loops are wired from.

Lowering resolves them; backpropagation reverses them.
"""

from stillflow.base import shapes
from stillflow.graph.flow.kinds import ENTER, EXIT, MERGE, NEXT_ITERATION, SWITCH
from stillflow.graph.registry import Trait, structural
from stillflow.graph.shape_query import ShapeQuery, same_as_input


def _switch_shape(s: ShapeQuery) -> shapes.Shape:
    shapes.with_rank(s.shapes[1], 0)
    return s.shapes[0]


structural(*SWITCH, shape=_switch_shape)
structural(*MERGE, shape=lambda s: [shapes.common(s.shapes), ()])
structural(*ENTER, *EXIT, shape=same_as_input)
structural(*NEXT_ITERATION, shape=same_as_input, traits=Trait.ALIAS)
structural("LoopCond", shape=lambda s: shapes.with_rank(s.shapes[0], 0), traits=Trait.ALIAS)
structural("ControlTrigger", shape=None)
