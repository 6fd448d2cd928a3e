from stillflow.api.module import Module
from stillflow.api.variables.collections import (
    global_variables,
    global_variables_initializer,
    local_variables,
    local_variables_initializer,
    model_variables,
    moving_average_variables,
    tables_initializer,
    trainable_variables,
    variables_initializer,
)
from stillflow.api.variables.collections import global_variables as all_variables
from stillflow.api.variables.collections import global_variables_initializer as initialize_all_variables
from stillflow.api.variables.collections import local_variables_initializer as initialize_local_variables
from stillflow.api.variables.collections import tables_initializer as initialize_all_tables
from stillflow.api.variables.collections import variables_initializer as initialize_variables
from stillflow.api.variables.initializers import Constant as constant_initializer
from stillflow.api.variables.initializers import GlorotNormal as glorot_normal_initializer
from stillflow.api.variables.initializers import GlorotUniform as glorot_uniform_initializer
from stillflow.api.variables.initializers import Ones as ones_initializer
from stillflow.api.variables.initializers import Orthogonal as orthogonal_initializer
from stillflow.api.variables.initializers import RandomNormal as random_normal_initializer
from stillflow.api.variables.initializers import RandomUniform as random_uniform_initializer
from stillflow.api.variables.initializers import TruncatedNormal as truncated_normal_initializer
from stillflow.api.variables.initializers import UniformUnitScaling as uniform_unit_scaling_initializer
from stillflow.api.variables.initializers import VarianceScaling as variance_scaling_initializer
from stillflow.api.variables.initializers import Zeros as zeros_initializer
from stillflow.api.variables.options import (
    VariableAggregation,
    VariableSynchronization,
    disable_resource_variables,
    enable_resource_variables,
    resource_variables_enabled,
    variable_creator_scope,
)
from stillflow.api.variables.partitioners import (
    fixed_size_partitioner,
    min_max_variable_partitioner,
    variable_axis_size_partitioner,
)
from stillflow.api.variables.readiness import assert_variables_initialized, report_uninitialized_variables
from stillflow.api.variables.scope import (
    VariableScope,
    create_partitioned_variables,
    get_local_variable,
    get_variable,
    get_variable_scope,
    no_regularizer,
    variable_op_scope,
    variable_scope,
)
from stillflow.api.variables.sharing import AUTO_REUSE
from stillflow.api.variables.template import make_template
from stillflow.api.variables.updates import (
    assign,
    assign_add,
    assign_sub,
    batch_scatter_update,
    count_up_to,
    is_variable_initialized,
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_sub,
    scatter_update,
)
from stillflow.api.variables.variable import Variable
