"""Private functions that share their name with another function of 1.15. Each path must give its own."""

import inspect

from tests.harness import Cases, private_module

cases = Cases()
NAMESAKES = {
    "contrib.layers.python.layers.utils": "constant_value smart_cond",
    "contrib.slim.python.slim.evaluation": "evaluate_once",
    "contrib.slim.python.slim.learning": (
        "add_gradients_summaries clip_gradient_norms create_train_op multiply_gradients train"
    ),
    "contrib.slim.python.slim.nets.resnet_v1": "bottleneck",
    "contrib.slim.python.slim.nets.resnet_v2": "bottleneck",
    "python.data.util.nest": "map_structure pack_sequence_as",
    "python.framework.constant_op": "constant",
    "python.framework.ops": "_as_graph_element colocate_with",
    "python.framework.sparse_tensor": "is_sparse",
    "python.framework.tensor_util": "shape_tensor",
    "python.framework.test_util": "assert_equal_graph_def",
    "python.layers.utils": (
        "constant_value conv_input_length conv_output_length convert_data_format deconv_output_length "
        "get_reachable_from_inputs normalize_data_format normalize_padding normalize_tuple "
        "object_list_uid smart_cond"
    ),
    "python.ops.confusion_matrix": "confusion_matrix remove_squeezable_dimensions",
    "python.ops.control_flow_ops": "merge switch",
    "python.ops.init_ops": "_compute_fans",
    "python.ops.init_ops_v2": "he_normal he_uniform lecun_normal lecun_uniform",
    "python.ops.inplace_ops": "inplace_add inplace_sub inplace_update",
    "python.ops.lookup_ops": "index_table_from_tensor index_to_string_table_from_tensor",
    "python.ops.math_ops": (
        "bincount reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean reduce_min reduce_prod "
        "reduce_sum"
    ),
    "python.ops.metrics_impl": "_remove_squeezable_dimensions",
    "python.ops.nn_ops": "softmax_cross_entropy_with_logits_v2",
    "python.ops.op_selector": (
        "concatenate_unique get_backward_walk_ops get_consuming_ops get_generating_ops get_tensors "
        "get_unique_graph is_iterable make_list_of_t"
    ),
    "python.ops.parsing_ops": "decode_raw",
    "python.ops.ragged.ragged_string_ops": "string_split_v2",
    "python.ops.rnn": "_reverse_seq",
    "python.ops.state_ops": "is_variable_initialized",
    "python.ops.string_ops": "string_split string_to_number",
    "python.ops.summary_op_util": "summary_scope",
    "python.ops.variable_scope": "variable_creator_scope",
    "python.ops.while_v2": "while_loop",
    "python.platform.googletest": "main",
    "python.saved_model.loader_impl": "contains_saved_model",
    "python.tools.freeze_graph": "freeze_graph",
    "python.tools.inspect_checkpoint": "print_tensors_in_checkpoint_file",
    "python.tools.saved_model_utils": "get_meta_graph_def",
    "python.training.checkpoint_utils": "wait_for_new_checkpoint",
    "python.util.nest": "assert_shallow_structure flatten_up_to",
}


@cases.probe(compiled=False)
def first_parameters(tf):
    return {
        f"{path}.{name}": list(inspect.signature(getattr(private_module(tf, path), name)).parameters)[:2]
        for path, names in NAMESAKES.items()
        for name in names.split()
    }
