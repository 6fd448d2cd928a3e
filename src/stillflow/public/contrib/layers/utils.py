from stillflow.frameworks.slim.arguments import (
    channel_dimension,
    constant_value,
    get_variable_collections,
    last_dimension,
    n_positive_integers,
    smart_cond,
    static_cond,
    two_element_tuple,
)
from stillflow.frameworks.slim.named_outputs import (
    NamedOutputs,
    append_tensor_alias,
    collect_named_outputs,
    convert_collection_to_dict,
    gather_tensors_aliases,
    get_tensor_aliases,
)
