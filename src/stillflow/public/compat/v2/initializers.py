from stillflow.api.v2.initializers import (
    Constant,
    GlorotNormal,
    GlorotUniform,
    Identity,
    Initializer,
    Ones,
    Orthogonal,
    RandomNormal,
    RandomUniform,
    TruncatedNormal,
    VarianceScaling,
    Zeros,
    he_normal,
    he_uniform,
    lecun_normal,
    lecun_uniform,
)
from stillflow.api.v2.initializers import Constant as constant
from stillflow.api.v2.initializers import GlorotNormal as glorot_normal
from stillflow.api.v2.initializers import GlorotUniform as glorot_uniform
from stillflow.api.v2.initializers import Identity as identity
from stillflow.api.v2.initializers import Ones as ones
from stillflow.api.v2.initializers import Orthogonal as orthogonal
from stillflow.api.v2.initializers import Zeros as zeros
from stillflow.public.keras.initializers import deserialize, get, serialize
