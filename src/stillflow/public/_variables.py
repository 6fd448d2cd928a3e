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
from stillflow.api.variables.options import (
    VariableAggregation,
    VariableSynchronization,
    disable_resource_variables,
    enable_resource_variables,
    resource_variables_enabled,
    variable_creator_scope,
)
from stillflow.api.variables.updates import (
    assign,
    assign_add,
    assign_sub,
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
