"""`tensorflow.python.tools.freeze_graph`: from a saved graph and its checkpoint to one file."""

from typing import Any

from stillflow.api.graphs.freezing import convert_variables_to_constants
from stillflow.api.graphs.meta_graph_import import read_meta_graph_file
from stillflow.api.saved_model import loader
from stillflow.api.saving.management import checkpoint_exists
from stillflow.api.saving.meta_graph import clear_node_devices
from stillflow.api.saving.reading import load_checkpoint
from stillflow.api.saving.saver import Saver
from stillflow.api.session import Session
from stillflow.base import files, protos
from stillflow.formats.messages import read_message
from stillflow.graph.graph import Graph
from stillflow.graph.importer import import_graph_def


def _names(listed: str | None) -> list[str]:
    return [name for name in (listed or "").replace(" ", "").split(",") if name]


def _saver(graph: Graph, saver_def: Any, checkpoint: str) -> Saver:
    if saver_def is not None:
        return Saver(saver_def=saver_def)
    stored = load_checkpoint(checkpoint).get_variable_to_shape_map()
    return Saver({op.name: op.outputs[0] for op in graph.get_operations() if op.name in stored})


def freeze_graph_with_def_protos(
    input_graph_def: Any,
    input_saver_def: Any,
    input_checkpoint: Any,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: Any,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: Any = None,
    input_saved_model_dir: Any = None,
    saved_model_tags: Any = None,
    checkpoint_version: int = 2,
) -> Any:
    """As in 1.15, the restore op's and filename tensor's names, and the version, play no part."""
    if not input_saved_model_dir and not checkpoint_exists(input_checkpoint):
        raise ValueError(f"Input checkpoint {input_checkpoint!r} doesn't exist!")
    if not output_node_names:
        raise ValueError("You need to supply the name of a node to --output_node_names.")
    meta, saver_def = input_meta_graph_def, input_saver_def
    if input_saved_model_dir:
        meta = loader.get_meta_graph_def(input_saved_model_dir, ",".join(saved_model_tags or ()))
        input_checkpoint = loader.variables_path(input_saved_model_dir)
    graph_def = protos.GraphDef()
    graph_def.CopyFrom(input_graph_def if meta is None else meta.graph_def)
    if saver_def is None and meta is not None and meta.HasField("saver_def"):
        saver_def = meta.saver_def
    if clear_devices:
        clear_node_devices(graph_def)
    with Session(graph=Graph(), config=protos.ConfigProto(allow_soft_placement=True)) as sess:
        import_graph_def(graph_def, name="")
        if checkpoint_exists(input_checkpoint):
            _saver(sess.graph, saver_def, input_checkpoint).restore(sess, input_checkpoint)
        sess.run(_names(initializer_nodes))
        lists = (_names(variable_names_whitelist) or None, _names(variable_names_blacklist) or None)
        frozen = convert_variables_to_constants(sess, graph_def, _names(output_node_names), *lists)
    if output_graph:
        files.write_atomically(output_graph, frozen.SerializeToString())
    return frozen


def freeze_graph(
    input_graph: Any,
    input_saver: Any,
    input_binary: bool,
    input_checkpoint: Any,
    output_node_names: str,
    restore_op_name: Any,
    filename_tensor_name: Any,
    output_graph: Any,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: Any = None,
    input_saved_model_dir: Any = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = 2,
) -> Any:
    """Binary and text files are told apart by their content, whatever `input_binary` says."""
    if not (input_graph or input_meta_graph or input_saved_model_dir):
        raise ValueError("Give one of input_graph, input_meta_graph and input_saved_model_dir.")
    return freeze_graph_with_def_protos(
        read_message(input_graph, protos.GraphDef, "node") if input_graph else None,
        read_message(input_saver, protos.SaverDef, "restore_op_name") if input_saver else None,
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        read_meta_graph_file(input_meta_graph) if input_meta_graph else None,
        input_saved_model_dir,
        _names(saved_model_tags),
    )
