"""The hooks of `fit`, `evaluate` and `predict`, and the callbacks that those add by themselves."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

from stillflow.frameworks.keras.progress import Progbar

Logs = Any


class Callback:
    model: Any = None
    params: Any = None
    validation_data: Any = None

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def _ignore(self, logs: Logs = None) -> None:
        pass

    def _ignore_batch(self, batch: int, logs: Logs = None) -> None:
        pass

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        pass

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        pass

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.on_batch_end(batch, logs)

    on_train_begin = on_train_end = on_test_begin = on_test_end = on_predict_begin = on_predict_end = _ignore
    on_batch_begin = on_batch_end = on_test_batch_begin = on_test_batch_end = _ignore_batch
    on_predict_batch_begin = on_predict_batch_end = _ignore_batch


class CallbackList:
    def __init__(self, callbacks: Iterable[Any] | None, model: Any, params: dict[str, Any]) -> None:
        self.callbacks = list(callbacks or ())
        self.call("set_model", model)
        self.call("set_params", params)

    def call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.callbacks)


class History(Callback):
    def __init__(self) -> None:
        self.on_train_begin()

    def on_train_begin(self, logs: Logs = None) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.epoch.append(epoch)
        for name, value in (logs or {}).items():
            self.history.setdefault(name, []).append(value)


class BaseLogger(Callback):
    """Puts the means over the batches into an epoch's logs, or the last values of `stateful_metrics`."""

    def __init__(self, stateful_metrics: Iterable[str] | None = None) -> None:
        self.stateful_metrics = set(stateful_metrics or ())

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self.seen = 0
        self.totals: dict[str, Any] = collections.defaultdict(float)

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.seen += logs["size"]
        for name in logs.keys() & set(self.params["metrics"]):
            self.totals[name] = (
                logs[name] if name in self.stateful_metrics else self.totals[name] + logs[name] * logs["size"]
            )

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs.update(
            {
                name: total if name in self.stateful_metrics else total / self.seen
                for name, total in self.totals.items()
            }
        )


class ProgbarLogger(Callback):
    def __init__(self, count_mode: str = "samples", stateful_metrics: Iterable[str] | None = None) -> None:
        if count_mode not in ("samples", "steps"):
            raise ValueError(f"Unknown `count_mode`: {count_mode}. Use 'samples' or 'steps'.")
        self.use_steps = count_mode == "steps"
        self.stateful_metrics = set(stateful_metrics or ())

    def _shown(self, logs: Logs) -> list[tuple[str, Any]]:
        return [(name, logs[name]) for name in self.params["metrics"] if name in logs]

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self.params["verbose"] and self.params["epochs"] > 1:
            print(f"Epoch {epoch + 1}/{self.params['epochs']}")
        self.seen = 0
        target, unit = (
            (self.params["steps"], "step") if self.use_steps else (self.params["samples"], "sample")
        )
        self.progbar = Progbar(
            target, verbose=self.params["verbose"], stateful_metrics=self.stateful_metrics, unit_name=unit
        )

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.seen += 1 if self.use_steps else logs["size"]
        # The last line waits for the validation.
        if self.seen != self.progbar.target:
            self.progbar.update(self.seen, self._shown(logs))

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.progbar.stateful_metrics.update(logs)
        self.progbar.target = self.seen
        self.progbar.update(self.seen, self._shown(logs))


class LambdaCallback(Callback):
    def __init__(
        self,
        on_epoch_begin: Any = None,
        on_epoch_end: Any = None,
        on_batch_begin: Any = None,
        on_batch_end: Any = None,
        on_train_begin: Any = None,
        on_train_end: Any = None,
        **kwargs: Any,
    ) -> None:
        hooks = {name: hook for name, hook in locals().items() if name.startswith("on_") and hook is not None}
        vars(self).update(kwargs, **hooks)
