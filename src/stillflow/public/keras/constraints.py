from stillflow.api.keras.constraints import (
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
from stillflow.api.keras.constraints import MaxNorm as max_norm
from stillflow.api.keras.constraints import MinMaxNorm as min_max_norm
from stillflow.api.keras.constraints import NonNeg as non_neg
from stillflow.api.keras.constraints import RadialConstraint as radial_constraint
from stillflow.api.keras.constraints import UnitNorm as unit_norm
