from stillflow.api.variables.collections import global_variables_initializer as global_variables
from stillflow.api.variables.collections import local_variables_initializer as local_variables
from stillflow.api.variables.collections import tables_initializer
from stillflow.api.variables.collections import variables_initializer as variables
from stillflow.api.variables.initializers import Constant as constant
from stillflow.api.variables.initializers import GlorotNormal as glorot_normal
from stillflow.api.variables.initializers import GlorotUniform as glorot_uniform
from stillflow.api.variables.initializers import Identity as identity
from stillflow.api.variables.initializers import Ones as ones
from stillflow.api.variables.initializers import Orthogonal as orthogonal
from stillflow.api.variables.initializers import RandomNormal as random_normal
from stillflow.api.variables.initializers import RandomUniform as random_uniform
from stillflow.api.variables.initializers import TruncatedNormal as truncated_normal
from stillflow.api.variables.initializers import UniformUnitScaling as uniform_unit_scaling
from stillflow.api.variables.initializers import VarianceScaling as variance_scaling
from stillflow.api.variables.initializers import Zeros as zeros
from stillflow.api.variables.initializers import he_normal, he_uniform, lecun_normal, lecun_uniform
