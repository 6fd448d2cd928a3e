from stillflow.api.variables.initializers import (
    Constant,
    Identity,
    Initializer,
    Ones,
    Orthogonal,
    VarianceScaling,
    Zeros,
    he_normal,
    he_uniform,
    lecun_normal,
    lecun_uniform,
)
from stillflow.api.variables.initializers import Constant as constant
from stillflow.api.variables.initializers import GlorotNormal as glorot_normal
from stillflow.api.variables.initializers import GlorotUniform as glorot_uniform
from stillflow.api.variables.initializers import Identity as identity
from stillflow.api.variables.initializers import Ones as ones
from stillflow.api.variables.initializers import Orthogonal as orthogonal
from stillflow.api.variables.initializers import Zeros as zeros
from stillflow.frameworks.layers.initializers import (
    RandomNormal,
    RandomUniform,
    TruncatedNormal,
    deserialize,
    get,
    serialize,
)
from stillflow.frameworks.layers.initializers import RandomNormal as normal
from stillflow.frameworks.layers.initializers import RandomNormal as random_normal
from stillflow.frameworks.layers.initializers import RandomUniform as random_uniform
from stillflow.frameworks.layers.initializers import RandomUniform as uniform
from stillflow.frameworks.layers.initializers import TruncatedNormal as truncated_normal
