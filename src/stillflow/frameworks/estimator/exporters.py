"""What `train_and_evaluate` does with a checkpoint once it is evaluated."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from stillflow.base import files
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.exporting import versions_in
from stillflow.frameworks.estimator.results import read_results
from stillflow.frameworks.estimator.spec import LOSS_METRIC_KEY

Results = Mapping[str, Any]


class Exporter:
    """A subclass has a `name`, which is that of its folder, and `export`."""

    name: str

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> Any:
        raise NotImplementedError


class LatestExporter(Exporter):
    def __init__(
        self,
        name: str,
        serving_input_receiver_fn: Any,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if exports_to_keep is not None and exports_to_keep <= 0:
            raise ValueError("`exports_to_keep`, if provided, must be positive number")
        self.name, self._exports_to_keep = name, exports_to_keep
        self._options = (serving_input_receiver_fn, assets_extra, as_text)

    def _is_wanted(self, estimator: Estimator, eval_result: Results, is_the_final_export: bool) -> bool:
        return True

    def export(
        self,
        estimator: Estimator,
        export_path: str,
        checkpoint_path: str,
        eval_result: Results,
        is_the_final_export: bool,
    ) -> Any:
        if not self._is_wanted(estimator, eval_result, is_the_final_export):
            return None
        exported = estimator.export_saved_model(export_path, *self._options, checkpoint_path)
        if self._exports_to_keep:
            for version in versions_in(export_path)[: -self._exports_to_keep]:
                files.rmtree(os.path.join(export_path, str(version)))
        return exported


class FinalExporter(LatestExporter, Exporter):
    def __init__(
        self, name: str, serving_input_receiver_fn: Any, assets_extra: Any = None, as_text: bool = False
    ) -> None:
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, None)

    def _is_wanted(self, estimator: Estimator, eval_result: Results, is_the_final_export: bool) -> bool:
        return is_the_final_export


def _loss_smaller(best_eval_result: Results, current_eval_result: Results) -> bool:
    return best_eval_result[LOSS_METRIC_KEY] > current_eval_result[LOSS_METRIC_KEY]


class BestExporter(LatestExporter, Exporter):
    def __init__(
        self,
        name: str = "best_exporter",
        serving_input_receiver_fn: Any = None,
        event_file_pattern: str | None = "eval/*.tfevents.*",
        compare_fn: Callable[..., bool] = _loss_smaller,
        assets_extra: Any = None,
        as_text: bool = False,
        exports_to_keep: int | None = 5,
    ) -> None:
        if compare_fn is None:
            raise ValueError("`compare_fn` must not be None.")
        super().__init__(name, serving_input_receiver_fn, assets_extra, as_text, exports_to_keep)
        self._event_file_pattern, self._compare_fn = event_file_pattern, compare_fn
        self._best_eval_result: Results | None = None

    def _better(self, best: Results | None, current: Results) -> Results:
        if best is None or self._compare_fn(best_eval_result=best, current_eval_result=current):
            return current
        return best

    def _is_wanted(self, estimator: Estimator, eval_result: Results, is_the_final_export: bool) -> bool:
        if self._best_eval_result is None and self._event_file_pattern:
            # A job that is resumed has to beat its earlier self.
            history = read_results(os.path.join(estimator.model_dir, self._event_file_pattern))
            history.pop(eval_result.get("global_step", -1), None)
            self._best_eval_result = functools.reduce(self._better, history.values(), None)
        self._best_eval_result = self._better(self._best_eval_result, eval_result)
        return self._best_eval_result is eval_result
