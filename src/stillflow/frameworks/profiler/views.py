"""Arranges entries in a tree, by name scope, by input or by line of code, or in a list by op type."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from stillflow.frameworks.profiler.entries import Entry
from stillflow.frameworks.profiler.options import Options

ROOT = "_TFProfRoot"
# The measure behind each name that options use.
MEASURES = {
    "params": "parameters",
    "float_ops": "float_ops",
    "bytes": "requested_bytes",
    "peak_bytes": "peak_bytes",
    "residual_bytes": "residual_bytes",
    "output_bytes": "output_bytes",
    "micros": "exec_micros",
    "accelerator_micros": "accelerator_exec_micros",
    "cpu_micros": "cpu_exec_micros",
    "occurrence": "definition_count",
}


@dataclass(eq=False)
class Row:
    name: str
    entries: list[Entry] = field(default_factory=list)
    children: list["Row"] = field(default_factory=list)
    own: Counter[str] = field(default_factory=Counter)
    """Empty unless the options' types count this row."""
    total: Counter[str] = field(default_factory=Counter)


def _matches(patterns: Iterable[str], text: str) -> bool:
    return any(re.fullmatch(pattern, text) for pattern in patterns)


def _by_path(paths: Iterable[tuple[list[str], Entry]]) -> Row:
    root = Row(ROOT)
    rows: dict[tuple[Row, str], Row] = {}
    for path, entry in paths:
        row = root
        for name in path:
            if (row, name) not in rows:
                rows[row, name] = Row(name)
                row.children.append(rows[row, name])
            row = rows[row, name]
        row.entries.append(entry)
    return root


def _scopes(entry: Entry) -> list[str]:
    parts = entry.name.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _lines(entry: Entry) -> list[str]:
    frames = entry.op.traceback if entry.op else []
    return [f"{os.path.basename(path)}:{line}:{function}" for path, line, function, _ in frames] or [
        entry.name
    ]


def _by_input(entries: list[Entry]) -> Row:
    """An op that several read is listed under the first that is reached."""
    rows = {entry.name: Row(entry.name, [entry]) for entry in entries}
    inputs = {entry.name: [x.op.name for x in entry.op.inputs] if entry.op else [] for entry in entries}
    root, read = Row(ROOT), {name for names in inputs.values() for name in names}
    pending = [(root, name) for name in sorted(rows.keys() - read, reverse=True)]
    while pending:
        parent, name = pending.pop()
        if (row := rows.pop(name, None)) is not None:
            parent.children.append(row)
            pending += [(row, source) for source in reversed(inputs[name])]
    return root


def _count(row: Row, options: Options) -> None:
    """Keeps the entries of the types that are counted."""
    patterns = options["account_type_regexes"]
    row.entries = [x for x in row.entries if any(_matches(patterns, kind) for kind in x.types)]
    for entry in row.entries:
        row.own.update(entry.measures, definition_count=1)


def _is_shown(row: Row, options: Options) -> bool:
    if _matches(options["hide_name_regexes"], row.name) or not _matches(
        options["show_name_regexes"], row.name
    ):
        return False
    for key, measure in MEASURES.items():
        # A scope counts as its contents for time and memory, but not for what the graph alone decides.
        measures = row.own if key in ("params", "float_ops") else row.total
        if measures[measure] < options.get(f"min_{key}", 0):
            return False
    return True


def _ordered(rows: list[Row], options: Options) -> list[Row]:
    rows = sorted(rows, key=lambda row: row.name)
    measure = MEASURES.get(options["order_by"])
    return sorted(rows, key=lambda row: -row.total[measure]) if measure else rows


def _add_up(row: Row) -> None:
    row.total = row.own.copy()
    row.total["definition_count"] = max(row.own["definition_count"], 1)
    for child in row.children:
        row.total.update(child.total)


def tree(command: str, entries: list[Entry], options: Options) -> Row:
    """The shown rows. Those below a hidden one take its place."""
    if command == "graph":
        root = _by_input(entries)
    else:
        root = _by_path(((_scopes if command == "scope" else _lines)(entry), entry) for entry in entries)
    # Parents come first. Graphs are too deep for recursion.
    rows = [(root, 0, False, False)]
    for row, depth, has_started, is_trimmed in rows:
        for child in row.children:
            starts = has_started or _matches(options["start_name_regexes"], child.name)
            cut = is_trimmed or (row is not root and _matches(options["trim_name_regexes"], row.name))
            rows.append((child, depth + 1, starts, cut))
    for row, *_ in reversed(rows):
        _count(row, options)
        row.children = [child for child in row.children if child.entries or child.children]
        _add_up(row)
    shown = {
        row
        for row, depth, has_started, is_trimmed in rows
        if has_started and not is_trimmed and depth < options["max_depth"] and _is_shown(row, options)
    }
    for row, *_ in reversed(rows):
        kept = [found for child in row.children for found in ([child] if child in shown else child.children)]
        row.children = _ordered(kept, options)
        if options["account_displayed_op_only"]:
            _add_up(row)
    return root


def by_type(entries: list[Entry], options: Options) -> Row:
    """A chain, as 1.15 has it: each type's only child is the next, and its total is that of all the rest."""
    root = _by_path(([entry.types[0]], entry) for entry in entries)
    for row in root.children:
        _count(row, options)
        row.total = row.own.copy()
    rows = _ordered([row for row in root.children if row.entries], options)
    start = next(
        (at for at, row in enumerate(rows) if _matches(options["start_name_regexes"], row.name)), len(rows)
    )
    shown = [row for row in rows[start:] if _is_shown(row, options)][: options["max_depth"] + 1]
    running: Counter[str] = Counter()
    for row in reversed(shown if options["account_displayed_op_only"] else rows):
        running.update(row.own)
        row.total = running.copy()
    root.total, root.children = running, []
    for parent, child in zip([root, *shown], shown):
        parent.children = [child]
    return root
