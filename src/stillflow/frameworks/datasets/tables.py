"""`contrib.learn`'s records of data sets, and its readers of CSV files."""

import csv
import io
from typing import Any, NamedTuple

import numpy as np

from stillflow.base import files


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def _rows(filename: str) -> list[list[str]]:
    text = io.StringIO(files.read_bytes(filename).decode("utf-8-sig"), newline="")
    return [row for row in csv.reader(text) if any(cell.strip() for cell in row)]


def _split(rows: list[list[str]], target_dtype: Any, features_dtype: Any, target_column: int) -> Dataset:
    table = np.array(rows)
    features = np.delete(table, target_column, axis=1)
    return Dataset(features.astype(features_dtype), table[:, target_column].astype(target_dtype))


def load_csv_with_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _split(_rows(filename)[1:], target_dtype, features_dtype, target_column)


def load_csv_without_header(
    filename: str, target_dtype: Any, features_dtype: Any, target_column: int = -1
) -> Dataset:
    return _split(_rows(filename), target_dtype, features_dtype, target_column)
