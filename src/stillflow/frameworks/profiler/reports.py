"""A view's rows as text and as messages."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from stillflow.base import protos
from stillflow.base.tensor_shape import shape_proto
from stillflow.frameworks.profiler.entries import Entry
from stillflow.frameworks.profiler.views import MEASURES, Row

_TITLES = {
    "params": "# parameters",
    "float_ops": "# float_ops",
    "bytes": "requested bytes",
    "peak_bytes": "peak bytes",
    "residual_bytes": "residual bytes",
    "output_bytes": "output bytes",
    "micros": "total execution time",
    "accelerator_micros": "accelerator execution time",
    "cpu_micros": "cpu execution time",
    "device": "assigned devices",
    "op_types": "op types",
    "occurrence": "op count (run|defined)",
    "input_shapes": "input shapes",
}
_UNITS = {"micros": ("us", "ms", "sec"), "bytes": ("B", "KB", "MB")}


def _downwards(root: Row) -> Iterator[tuple[Row, Row | None, int]]:
    """Each row with its parent and depth, in the order of the report."""
    pending: list[tuple[Row, Row | None, int]] = [(root, None, 0)]
    while pending:
        yield (found := pending.pop())
        pending += [(child, found[0], found[2] + 1) for child in reversed(found[0].children)]


def amount(key: str, value: int) -> str:
    units = _UNITS.get(key.rpartition("_")[2], ("", "k", "m", "b"))
    power = min((len(str(value)) - 1) // 3, len(units) - 1)
    return f"{value / 1000**power:.2f}{units[power]}" if power else f"{value}{units[0]}"


def _input_shapes(entry: Entry) -> list[tuple[int, ...]]:
    """A scalar is given as one element, and an unknown size as -1."""
    known = [x.static_shape for x in entry.op.inputs] if entry.op else []
    return [() if x is None else tuple(-1 if size is None else size for size in x or (1,)) for x in known]


def _described(key: str, row: Row) -> str:
    if key == "occurrence":
        return f"{row.own['run_count']}|{row.own['definition_count']}"
    if key == "input_shapes":
        found = [
            f"{at}:{'x'.join(map(str, x))}"
            for entry in row.entries
            for at, x in enumerate(_input_shapes(entry))
        ]
    else:
        found = [
            text for entry in row.entries for text in (entry.devices if key == "device" else entry.types)
        ]
    return "|".join(sorted(set(found)))


def _tree_cell(key: str, row: Row, has_own: bool) -> str:
    measure = MEASURES[key]
    cell = f"{amount(key, row.own[measure]) if has_own else '--'}/{amount(key, row.total[measure])}"
    if key == "params" and row.own[measure] and len(row.entries) == 1 and (op := row.entries[0].op):
        cell = f"{'x'.join(map(str, op.attrs['shape'] or (1,)))}, {cell}"
    return cell + {"params": " params", "float_ops": " flops"}.get(key, "")


def _type_cell(key: str, row: Row, whole: Counter[str]) -> str:
    measure = MEASURES[key]
    rest, own = (100 * part[measure] / (whole[measure] or 1) for part in (row.total, row.own))
    unit = f" {key}" if key in ("params", "float_ops") else ""
    return f"{amount(key, row.own[measure])}{unit} ({rest:.2f}%, {own:.2f}%)".rjust(30)


def as_text(root: Row, is_by_type: bool, selected: list[str]) -> str:
    wanted = {*selected, *(("accelerator_micros", "cpu_micros") if "micros" in selected else ())}
    keys = [key for key in _TITLES if key in wanted]
    lines = ["", "Profile:", "node name | " + " | ".join(_TITLES[key] for key in keys)]
    for row, _, depth in _downwards(root):
        cells = []
        for key in keys:
            if key not in MEASURES or key == "occurrence":
                cells.append(_described(key, row))
            else:
                cells.append(
                    _type_cell(key, row, root.total)
                    if is_by_type
                    else _tree_cell(key, row, bool(row.entries))
                )
        if not is_by_type:
            lines.append(f"{'  ' * depth}{row.name} ({', '.join(cells)})")
        elif row is not root:
            lines.append(f"{row.name:<25}{', '.join(cells)}")
    return "\n".join(lines) + "\n"


def _set_measures(message: Any, own: Counter[str], total: Counter[str]) -> None:
    fields = message.DESCRIPTOR.fields_by_name
    for prefix, measures in (("", own), ("total_", total)):
        for name, value in measures.items():
            if prefix + name in fields:
                setattr(message, prefix + name, value)


def _describe_entry(message: Any, entry: Entry) -> None:
    message.devices.extend(entry.devices)
    for index, sizes in enumerate(_input_shapes(entry)):
        message.input_shapes[index].CopyFrom(shape_proto(sizes))


def as_message(root: Row, is_grouped: bool) -> Any:
    """`is_grouped` says that a row stands for many ops, which it then lists."""
    messages = {root: protos.MultiGraphNodeProto() if is_grouped else protos.GraphNodeProto()}
    for row, parent, _ in _downwards(root):
        message = messages[row] = messages[root] if parent is None else messages[parent].children.add()
        message.name = row.name
        _set_measures(message, row.own, row.total)
        for entry in sorted(row.entries, key=lambda entry: entry.name):
            if is_grouped:
                member = message.graph_nodes.add(name=entry.name)
                _set_measures(member, entry.measures, entry.measures + Counter(definition_count=1))
            _describe_entry(member if is_grouped else message, entry)
    return messages[root]
