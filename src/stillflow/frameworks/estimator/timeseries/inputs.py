"""A series of times and values, and the input functions that take windows of it."""

import abc
import csv
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.array.gather import gather
from stillflow.api.queues.producers import limit_epochs
from stillflow.api.random import random_uniform
from stillflow.base import dtypes, files
from stillflow.base.arguments import as_list, not_supported
from stillflow.base.text import as_text
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.tensor import Tensor


class TrainEvalFeatures:
    TIMES, VALUES = "times", "values"


class FilteringResults:
    TIMES, STATE_PREFIX, STATE_TUPLE = "times", "model_state", "start_tuple"


TIMES, VALUES, STATE = TrainEvalFeatures.TIMES, TrainEvalFeatures.VALUES, FilteringResults.STATE_TUPLE


class NumpyReader:
    """The series is held in memory, so the hint about how much to read has no use."""

    def __init__(self, data: Mapping[str, Any], read_num_records_hint: int = 4096) -> None:
        if TIMES not in data or VALUES not in data:
            raise ValueError(f"A series needs {TIMES!r} and {VALUES!r}, but has {sorted(data)}.")
        self._features = {key: np.asarray(value) for key, value in data.items()}
        if self._features[VALUES].ndim == 1:
            self._features[VALUES] = self._features[VALUES][:, None]
        if self._features[TIMES].ndim != 1 or len(set(map(len, self._features.values()))) > 1:
            raise ValueError("The times must be a vector, and every feature must have a row for each.")

    def check_dataset_size(self, minimum_dataset_size: int) -> None:
        if (size := len(self._features[TIMES])) < minimum_dataset_size:
            raise ValueError(f"The series has {size} points, and a window needs {minimum_dataset_size}.")

    def read_full(self) -> dict[str, Tensor]:
        return {key: convert_to_tensor(value) for key, value in self._features.items()}


class CSVReader(NumpyReader):
    """Columns with one name are joined into one feature."""

    def __init__(
        self,
        filenames: Any,
        column_names: Sequence[str] = (TIMES, VALUES),
        column_dtypes: Any = None,
        skip_header_lines: int | None = None,
        read_num_records_hint: int = 4096,
    ) -> None:
        texts = (as_text(files.read_bytes(path)) for path in as_list(filenames))
        rows = [row for text in texts for row in csv.reader(text.splitlines()[skip_header_lines:]) if row]
        if any(len(row) != len(column_names) for row in rows):
            raise ValueError(
                f"Each line of {filenames} must have the {len(column_names)} columns {column_names}."
            )
        types = column_dtypes or [dtypes.int64 if name == TIMES else dtypes.float32 for name in column_names]
        columns: dict[str, list[np.ndarray]] = {}
        for index, (name, dtype) in enumerate(zip(column_names, types, strict=True)):
            columns.setdefault(name, []).append(np.array([row[index] for row in rows], dtype.numpy))
        super().__init__(
            {name: np.stack(found, 1) if found[1:] else found[0] for name, found in columns.items()}
        )


class TimeSeriesInputFn(abc.ABC):
    @abc.abstractmethod
    def create_batch(self) -> tuple[dict[str, Tensor], None]: ...

    def __call__(self) -> tuple[dict[str, Tensor], None]:
        return self.create_batch()


class WholeDatasetInputFn(TimeSeriesInputFn):
    def __init__(self, time_series_reader: NumpyReader) -> None:
        self._reader = time_series_reader

    def create_batch(self) -> tuple[dict[str, Tensor], None]:
        return {key: value[None] for key, value in self._reader.read_full().items()}, None


class RandomWindowInputFn(TimeSeriesInputFn):
    """Each window is drawn anew from all the series, so there is no queue for the other options to tune."""

    def __init__(
        self,
        time_series_reader: NumpyReader,
        window_size: int,
        batch_size: int,
        queue_capacity_multiplier: int = 1000,
        shuffle_min_after_dequeue_multiplier: int = 2,
        discard_out_of_order: bool = True,
        discard_consecutive_batches_limit: int = 1000,
        jitter: bool = True,
        num_threads: int = 2,
        shuffle_seed: int | None = None,
    ) -> None:
        time_series_reader.check_dataset_size(window_size)
        self._reader, self._window_size = time_series_reader, window_size
        self._batch_size, self._seed = batch_size, shuffle_seed
        windows = np.lib.stride_tricks.sliding_window_view(time_series_reader._features[TIMES], window_size)
        is_ordered = (windows[:, 1:] >= windows[:, :-1]).all(1)
        self._starts = np.flatnonzero(is_ordered | (not discard_out_of_order))
        if not self._starts.size:
            raise ValueError(f"The times are out of order in every window of {window_size}.")

    def create_batch(self) -> tuple[dict[str, Tensor], None]:
        chosen = random_uniform([self._batch_size, 1], 0, len(self._starts), dtypes.int32, self._seed)
        places = gather(self._starts, chosen) + np.arange(self._window_size)
        return {key: gather(value, places) for key, value in self._reader.read_full().items()}, None


def predict_continuation_input_fn(
    evaluation: Mapping[str, Any], steps: int | None = None, times: Any = None, exogenous_features: Any = None
) -> Callable[[], Any]:
    """Goes on from where an evaluation ended, for some `steps` or to the given `times`."""
    if exogenous_features:
        not_supported("A time series with exogenous features")
    if (steps is None) == (times is None):
        raise ValueError("Exactly one of `steps` and `times` must be given.")
    last = np.asarray(evaluation[TIMES])[:, -1:]
    wanted = last + 1 + np.arange(steps) if steps is not None else np.atleast_2d(times)
    if wanted.shape[0] != last.shape[0] or (wanted[:, :1] <= last).any():
        raise ValueError("The times to predict must have a row for each series, and follow those evaluated.")

    def input_fn() -> tuple[dict[str, Any], None]:
        state = tuple(map(convert_to_tensor, evaluation[STATE]))
        return {TIMES: limit_epochs(convert_to_tensor(wanted), 1), STATE: state}, None

    return input_fn
