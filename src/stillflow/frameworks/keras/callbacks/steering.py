"""Callbacks that act on how training goes: they save, stop, or change the learning rate."""

import logging
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from stillflow.api.implicit_session import get_value, set_value
from stillflow.api.saving.management import checkpoint_exists
from stillflow.frameworks.keras.callbacks.base import Callback, Logs


class _Watcher(Callback):
    """Keeps the best value so far of one of the logs."""

    def __init__(self, monitor: str, mode: str, verbose: int, min_delta: float = 0) -> None:
        self.monitor, self.verbose, self.min_delta = monitor, verbose, abs(min_delta)
        self._sign = {"min": 1, "max": -1}.get(mode, -1 if "acc" in monitor else 1)
        self.monitor_op = np.less if self._sign == 1 else np.greater
        self._forget()

    def _forget(self) -> None:
        self.best, self.wait = self._sign * math.inf, 0

    def _current(self, logs: Logs) -> Any:
        if self.monitor not in logs:
            logging.getLogger("tensorflow").warning(
                "%s is conditioned on `%s`, which is not available. The metrics are: %s",
                type(self).__name__,
                self.monitor,
                ", ".join(logs),
            )
        return logs.get(self.monitor)

    def _improves(self, current: Any) -> bool:
        """Notes a new best."""
        if improved := bool(self.monitor_op(current + self._sign * self.min_delta, self.best)):
            self.best, self.wait = current, 0
        return improved

    def _say(self, epoch: int, message: str) -> None:
        if self.verbose:
            print(f"\nEpoch {epoch + 1:05d}: {message}")


class ModelCheckpoint(_Watcher, Callback):
    def __init__(
        self,
        filepath: Any,
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: Any = "epoch",
        *,
        period: int = 1,
        load_weights_on_restart: bool = False,
    ) -> None:
        is_score = mode != "min" and monitor.startswith("fmeasure")
        super().__init__(monitor, "max" if is_score else mode, verbose)
        if save_freq != "epoch" and not isinstance(save_freq, int):
            raise ValueError(f"Unrecognized save_freq: {save_freq}. Use 'epoch', or a number of examples.")
        self.filepath, self.save_best_only, self.save_weights_only = (
            os.fspath(filepath),
            save_best_only,
            save_weights_only,
        )
        self.save_freq, self.period, self.load_weights_on_restart = save_freq, period, load_weights_on_restart
        self.epochs_since_last_save = self._unsaved_examples = self._epoch = 0

    def set_model(self, model: Any) -> None:
        self.model = model
        # A subclass has no config to save.
        self.save_weights_only |= not (model._is_graph_network or model._is_sequential)

    def on_train_begin(self, logs: Logs = None) -> None:
        if self.load_weights_on_restart and (
            os.path.isfile(self.filepath) or checkpoint_exists(self.filepath)
        ):
            self.model.load_weights(self.filepath)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epoch = epoch

    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._unsaved_examples += logs.get("size", 1)
        if self.save_freq != "epoch" and self._unsaved_examples >= self.save_freq:
            self._unsaved_examples = 0
            self._save_model(self._epoch, logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self.epochs_since_last_save += 1
        if self.save_freq == "epoch" and self.epochs_since_last_save >= self.period:
            self.epochs_since_last_save = 0
            self._save_model(epoch, logs or {})

    def _save_model(self, epoch: int, logs: Logs) -> None:
        path, before, reason = self.filepath.format(epoch=epoch + 1, **logs), self.best, ""
        if self.save_best_only:
            if (current := self._current(logs)) is None:
                return
            if not self._improves(current):
                self._say(epoch, f"{self.monitor} did not improve from {before:0.5f}")
                return
            reason = f"{self.monitor} improved from {before:0.5f} to {current:0.5f}, "
        self._say(epoch, f"{reason}saving model to {path}")
        (self.model.save_weights if self.save_weights_only else self.model.save)(path, overwrite=True)


class EarlyStopping(_Watcher, Callback):
    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
    ) -> None:
        super().__init__(monitor, mode, verbose, min_delta)
        self.patience, self.baseline, self.restore_best_weights = patience, baseline, restore_best_weights
        self.stopped_epoch = 0
        self.best_weights: Any = None

    def on_train_begin(self, logs: Logs = None) -> None:
        self._forget()
        self.stopped_epoch, self.best = 0, self.best if self.baseline is None else self.baseline

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if (current := self.get_monitor_value(logs)) is None:
            return
        if self._improves(current):
            self.best_weights = self.model.get_weights() if self.restore_best_weights else None
            return
        self.wait += 1
        if self.wait >= self.patience:
            self.stopped_epoch, self.model.stop_training = epoch, True
            if self.best_weights is not None:
                self.model.set_weights(self.best_weights)

    def get_monitor_value(self, logs: Logs) -> Any:
        return self._current(logs or {})

    def on_train_end(self, logs: Logs = None) -> None:
        if self.stopped_epoch:
            self._say(self.stopped_epoch, "early stopping")


def _learning_rate(model: Any) -> float:
    if not hasattr(getattr(model.optimizer, "lr", None), "assign"):
        raise ValueError(
            'Optimizer must have a "lr" attribute that is a variable: use a Keras optimizer, without a '
            "schedule."
        )
    return float(get_value(model.optimizer.lr))


class ReduceLROnPlateau(_Watcher, Callback):
    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(monitor, mode, verbose, kwargs.get("epsilon", min_delta))
        if factor >= 1:
            raise ValueError("ReduceLROnPlateau does not support a factor >= 1.0.")
        self.factor, self.patience, self.cooldown, self.min_lr = factor, patience, cooldown, min_lr
        self.cooldown_counter = 0

    def on_train_begin(self, logs: Logs = None) -> None:
        self._forget()
        self.cooldown_counter = 0

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        rate = _learning_rate(self.model)
        logs["lr"] = np.float32(rate)
        if (current := self._current(logs)) is None:
            return
        if self.in_cooldown():
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._improves(current) or self.in_cooldown():
            return
        self.wait += 1
        if self.wait >= self.patience and rate > self.min_lr:
            rate = max(rate * self.factor, self.min_lr)
            set_value(self.model.optimizer.lr, rate)
            self._say(epoch, f"ReduceLROnPlateau reducing learning rate to {rate}.")
            self.cooldown_counter, self.wait = self.cooldown, 0


class LearningRateScheduler(Callback):
    def __init__(self, schedule: Callable[..., Any], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        current = _learning_rate(self.model)
        try:
            rate = self.schedule(epoch, current)
        except TypeError:
            rate = self.schedule(epoch)
        if not isinstance(rate := get_value(rate), (float, np.floating)):
            raise ValueError(f'The output of the "schedule" function should be float, not {rate!r}.')
        set_value(self.model.optimizer.lr, rate)
        if self.verbose:
            print(f"\nEpoch {epoch + 1:05d}: LearningRateScheduler reducing learning rate to {rate}.")

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs["lr"] = np.float32(_learning_rate(self.model))


class TerminateOnNaN(Callback):
    def on_batch_end(self, batch: int, logs: Logs = None) -> None:
        if not np.isfinite(logs.get("loss", 0)):
            print(f"Batch {batch}: Invalid loss, terminating training")
            self.model.stop_training = True
