"""Whole pipelines in one call: batches of features from CSV or TFRecord files."""

import collections
import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stillflow.api.data import transformations
from stillflow.api.data.dataset import Dataset, Function
from stillflow.api.data.readers import CsvDataset, TFRecordDataset
from stillflow.base import dtypes, files
from stillflow.base.arguments import as_list
from stillflow.base.dtypes import DType
from stillflow.formats.plain_records import open_inflated
from stillflow.graph.convert import constant


def _file_names(file_pattern: Any) -> list[str]:
    patterns = as_list(file_pattern)
    if not (names := [name for pattern in patterns for name in files.glob(pattern)]):
        raise ValueError(f"No files match {file_pattern}.")
    return sorted(names)


def _epochs(dataset: Dataset, num_epochs: int | None, shuffle: bool, buffer_size: int, seed: Any) -> Dataset:
    dataset = dataset.shuffle(buffer_size, seed) if shuffle else dataset
    return dataset if num_epochs == 1 else dataset.repeat(num_epochs)


def _with_label(features: dict[str, Any], label: str | None) -> Any:
    return features if label is None else (features, features.pop(label))


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: int,
    features: dict[str, Any],
    reader: Function = TFRecordDataset,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    if label_key is not None and label_key not in features:
        raise ValueError(f"The `label_key` provided ({label_key!r}) must be one of the `features` keys.")
    paths = Dataset.list_files(file_pattern, shuffle, shuffle_seed)
    records = paths.interleave(lambda path: reader(path, *(reader_args or ())), reader_num_threads or 1)
    if records.output_types == (dtypes.string, dtypes.string):
        records = records.map(lambda key, value: value)
    records = _epochs(records, num_epochs, shuffle, shuffle_buffer_size, shuffle_seed)
    batches = records.batch(batch_size, drop_final_batch or num_epochs is None)
    parsed = batches.apply(transformations.parse_example_dataset(features, parser_num_threads or 1))
    return parsed.map(lambda found: _with_label(found, label_key)).prefetch(prefetch_buffer_size)


def read_batch_features(
    file_pattern: Any,
    batch_size: int,
    features: dict[str, Any],
    reader: Function = TFRecordDataset,
    reader_args: Sequence[Any] | None = None,
    randomize_input: bool = True,
    num_epochs: int | None = None,
    capacity: int = 10000,
) -> Any:
    dataset = make_batched_features_dataset(
        file_pattern, batch_size, features, reader, None, reader_args, num_epochs, randomize_input, capacity
    )
    return dataset.make_one_shot_iterator().get_next()


def _rows(path: str, compression: str, delimiter: str, use_quotes: bool) -> Iterator[list[str]]:
    with open_inflated(path, compression) as stream:
        lines = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
        yield from csv.reader(
            lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if use_quotes else csv.QUOTE_NONE
        )


def _narrowest_type(texts: Iterable[str]) -> DType:
    """The first of int32, int64, float32, float64 and string that holds every value."""
    texts = list(texts)
    for dtype in (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64) if texts else ():
        try:
            with np.errstate(over="raise"):
                values = np.array(list(map(int if dtype.is_integer else float, texts)), dtype.numpy)
        except (ValueError, ArithmeticError):
            continue
        # As in 1.15, "nan" and "inf" are words.
        if (values < np.inf).all():
            return dtype
    return dtypes.string


def _inferred_defaults(
    rows: Iterable[list[str]], names: Sequence[str], chosen: Sequence[int], missing: str
) -> list[Any]:
    sample = list(rows)
    for number, row in enumerate(sample):
        if len(row) != len(names):
            raise ValueError(
                f"Problem inferring types: row {number} has {len(row)} fields, not {len(names)}: {row}"
            )
    types = [_narrowest_type(row[at] for row in sample if row[at] not in ("", missing)) for at in chosen]
    return [constant(["" if dtype is dtypes.string else 0], dtype) for dtype in types]


def _selected(select_columns: Sequence[Any], names: Sequence[str]) -> list[int]:
    if unknown := [x for x in select_columns if x not in names and x not in range(len(names))]:
        raise ValueError(f"select_columns has {unknown}, but the columns are {list(names)}.")
    chosen = sorted(names.index(x) if isinstance(x, str) else x for x in select_columns)
    if len(set(chosen)) != len(chosen):
        raise ValueError("select_columns contains duplicate columns")
    return chosen


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    paths = _file_names(file_pattern)

    def rows_of(path: str) -> Iterator[list[str]]:
        return _rows(path, compression_type or "", field_delim, use_quote_delim)

    if column_names is None:
        headers = [next(rows_of(path), []) for path in paths] if header else [[]]
        if not headers[0] or any(names != headers[0] for names in headers):
            raise ValueError("Cannot infer column names: every file needs the same header line.")
        column_names = headers[0]
    if len(set(column_names)) != len(column_names):
        raise ValueError(f"Cannot have duplicate column names: {list(column_names)}")
    chosen = _selected(range(len(column_names)) if select_columns is None else select_columns, column_names)
    names = [column_names[index] for index in chosen]
    if label_name is not None and label_name not in names:
        raise ValueError(f"`label_name` provided must be one of the columns: {names}")
    if column_defaults is None:
        rows = (row for path in paths for row in itertools.islice(rows_of(path), header, None))
        column_defaults = _inferred_defaults(
            itertools.islice(rows, num_rows_for_inference), column_names, chosen, na_value
        )
    if len(column_defaults) != len(names):
        raise ValueError(
            f"There are {len(column_defaults)} column_defaults for the {len(names)} columns {names}."
        )

    def read(path: Any) -> Dataset:
        layout = header, field_delim, use_quote_delim, na_value, None if select_columns is None else chosen
        table = CsvDataset(path, column_defaults, compression_type, None, *layout)
        return table.apply(transformations.ignore_errors()) if ignore_errors else table

    listed = Dataset.from_tensor_slices(paths)
    listed = listed.shuffle(len(paths), shuffle_seed) if shuffle else listed
    records = _epochs(
        listed.interleave(read, num_parallel_reads or 1),
        num_epochs,
        shuffle,
        shuffle_buffer_size,
        shuffle_seed,
    )
    batches = records.batch(batch_size, drop_remainder=num_epochs is None)
    named = batches.map(
        lambda *columns: _with_label(collections.OrderedDict(zip(names, columns)), label_name)
    )
    return named.prefetch(prefetch_buffer_size)
