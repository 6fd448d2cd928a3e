"""Prints what a checkpoint holds, as `tensorflow.python.tools.inspect_checkpoint` does."""

import math
import re

from stillflow.api.saving.reading import CheckpointReader
from stillflow.base.errors import OpError
from stillflow.base.files import PathLike
from stillflow.base.text import as_text


def _print_contents(reader: CheckpointReader, names: list[str], with_values: bool) -> None:
    for name in names:
        print("tensor_name: ", name)
        if with_values:
            print(reader.get_tensor(name))


def print_tensors_in_checkpoint_file(
    file_name: PathLike,
    tensor_name: str | None,
    all_tensors: bool = False,
    all_tensor_names: bool = False,
    count_exclude_pattern: str = "",
) -> None:
    """Prints one tensor, all of them, or a summary. A failure is printed too, not raised."""
    try:
        reader = CheckpointReader(file_name)
        shapes = reader.get_variable_to_shape_map()
        if all_tensors or all_tensor_names:
            _print_contents(reader, sorted(shapes), with_values=all_tensors)
        elif tensor_name:
            _print_contents(reader, [tensor_name], with_values=True)
        else:
            print(as_text(reader.debug_string()))
    except OpError as error:
        print(error)
        return
    excluded = {name for name in shapes if count_exclude_pattern and re.search(count_exclude_pattern, name)}
    print(f"# Total number of params: {sum(math.prod(shapes[name]) for name in shapes.keys() - excluded)}")
