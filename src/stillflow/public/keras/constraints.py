from stillflow.frameworks.layers.constraints import (
    Constraint,
    MaxNorm,
    MinMaxNorm,
    NonNeg,
    RadialConstraint,
    UnitNorm,
    deserialize,
    get,
    serialize,
)
from stillflow.frameworks.layers.constraints import MaxNorm as max_norm
from stillflow.frameworks.layers.constraints import MinMaxNorm as min_max_norm
from stillflow.frameworks.layers.constraints import NonNeg as non_neg
from stillflow.frameworks.layers.constraints import RadialConstraint as radial_constraint
from stillflow.frameworks.layers.constraints import UnitNorm as unit_norm
