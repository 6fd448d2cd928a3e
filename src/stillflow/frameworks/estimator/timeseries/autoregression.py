"""Predicts a window of a series from the window before it, and from where both lie in its periods."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from stillflow.api.array.creation import ones, zeros
from stillflow.api.array.gather import gather
from stillflow.api.array.joining import concat
from stillflow.api.assertions import assert_less
from stillflow.api.control_flow.loops import while_loop
from stillflow.api.grouping import group, with_dependencies
from stillflow.api.math.reductions import reduce_mean, reduce_sum
from stillflow.api.scores.means import mean
from stillflow.api.train.adaptive import AdagradOptimizer
from stillflow.api.variables.global_step import get_global_step
from stillflow.api.variables.scope import variable_scope
from stillflow.api.variables.template import make_template
from stillflow.api.variables.variable import Variable
from stillflow.base import dtypes
from stillflow.base.arguments import not_supported
from stillflow.base.tensor_shape import TensorShape
from stillflow.frameworks.estimator.estimator import Estimator
from stillflow.frameworks.estimator.spec import EstimatorSpec, ModeKeys
from stillflow.frameworks.estimator.timeseries.inputs import STATE, TIMES, VALUES
from stillflow.frameworks.layers.scoped_layers import dense
from stillflow.graph.basics import cast, shape_of, size_of
from stillflow.graph.convert import convert_to_tensor
from stillflow.graph.emit import raw
from stillflow.graph.keys import GraphKeys
from stillflow.graph.tensor import Tensor

# 1.15's floor under a predicted variance, in the loss.
_LEAST_VARIANCE = 1e-5


class _Statistics:
    """The mean and variance of the values that training has seen, under 1.15's names."""

    def __init__(self, size: int) -> None:
        def kept(name: str, start: Any) -> Variable:
            return Variable(start, trainable=False, name=name)

        self._mean = kept("input_statistics/overall_feature_mean", zeros([size]))
        self._variance = kept("input_statistics/overall_feature_var", ones([size]))
        self._count = kept("input_statistics_auxiliary/example_count", np.int64(0))
        self._sum = kept("input_statistics_auxiliary/overall_feature_sum", zeros([size]))
        self._squares = kept("input_statistics_auxiliary/overall_feature_sum_of_squares", zeros([size]))
        self.mean, self.variance = self._mean.value(), self._variance.value()

    def take_in(self, values: Tensor) -> None:
        count = cast(self._count.assign_add(size_of(values[..., 0], dtypes.int64)), dtypes.float32)
        self.mean = self._mean.assign(self._sum.assign_add(reduce_sum(values, [0, 1])) / count)
        spread = self._squares.assign_add(reduce_sum(values * values, [0, 1])) / count - self.mean**2
        self.variance = self._variance.assign(spread * count / (count - 1))

    def standardized(self, values: Tensor) -> Tensor:
        return (values - self.mean) * raw.Rsqrt(self.variance)

    def restored(self, centre: Tensor, variance: Tensor) -> dict[str, Tensor]:
        return {"mean": centre * raw.Sqrt(self.variance) + self.mean, "covariance": variance * self.variance}


def _last_value(value: Tensor) -> tuple[Any, Any]:
    """A metric that is its tensor's value in the last batch."""
    kept = Variable(zeros([], value.dtype), False, [GraphKeys.LOCAL_VARIABLES], validate_shape=False)
    return kept.value(), raw.Assign(kept, value, validate_shape=False).op


class ARModel:
    """Programs take the names of the losses from it."""

    SQUARED_LOSS, NORMAL_LIKELIHOOD_LOSS = "squared_loss", "normal_likelihood_loss"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        not_supported("An ARModel outside ARRegressor")


@dataclasses.dataclass(frozen=True)
class _Autoregression:
    periodicities: Any
    input_window_size: int
    output_window_size: int
    num_features: int
    num_time_buckets: int
    loss: str
    hidden_layer_sizes: Sequence[int]

    def _phases(self, times: Tensor) -> Tensor:
        """For each period, how far each time is into the one bucket that it falls in."""
        periods = np.array([] if self.periodicities is None else self.periodicities, np.int64).reshape(-1, 1)
        places = cast(times[..., None, None] % periods, dtypes.float32) * self.num_time_buckets / periods
        depths = raw.Relu(places - np.arange(self.num_time_buckets))
        width = len(periods) * self.num_time_buckets
        return raw.Reshape(raw.SelectV2(depths < 1, depths, 0), concat([shape_of(times), [width]], 0))

    def _network(self, times: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of the output window, given the times of both and the input's values."""
        phases, before, after = self._phases(times), self.input_window_size, self.output_window_size
        width = phases.shape.as_list()[-1]
        past = raw.Reshape(
            concat([phases[:, :before], known], 2), [shape_of(times)[0], before * (width + self.num_features)]
        )
        hidden = concat([past, raw.Reshape(phases[:, before:], [shape_of(times)[0], after * width])], 1)
        with variable_scope("sequential"):
            for size in self.hidden_layer_sizes:
                hidden = dense(hidden, size, raw.Relu)
        centre, log_variance = (
            raw.Reshape(dense(hidden, after * self.num_features, name=name), [-1, after, self.num_features])
            for name in ("predicted_mean", "log_sigma_square")
        )
        return centre, raw.Exp(log_variance)

    def _loss(self, wanted: Tensor, centre: Tensor, variance: Tensor, statistics: _Statistics) -> Tensor:
        if self.loss == ARModel.SQUARED_LOSS:
            return reduce_mean(raw.Square(centre - wanted) * statistics.variance)
        variance = raw.Maximum(variance, _LEAST_VARIANCE)
        # As in 1.15, the logarithm is the deviation's, where the normal density has the variance's.
        return (
            reduce_mean(
                raw.Square(centre - wanted) / variance + math.log(2 * math.pi) + raw.Log(variance) / 2
            )
            / 2
        )

    def _windows(self, series: Tensor) -> Tensor:
        """Those whose output windows tile the end of each series, along one batch axis."""
        before, after, length = self.input_window_size, self.output_window_size, shape_of(series)[1]
        enough = assert_less(before + after - 1, length, message="The series is shorter than a window.")
        starts = raw.Range(with_dependencies([enough], (length - before) % after), length - before, after)
        windows = gather(series, starts[:, None] + np.arange(before + after, dtype=np.int32), axis=1)
        return raw.Reshape(windows, concat([[-1, before + after], shape_of(series)[2:]], 0))

    def _forecast(
        self, network: Callable[..., Any], times: Tensor, past_times: Tensor, past: Tensor
    ) -> list[Tensor]:
        """Each output window is fed back for the next."""
        before, after, count = self.input_window_size, self.output_window_size, shape_of(times)[1]
        all_times = concat([past_times, times, zeros([shape_of(times)[0], after], dtypes.int64)], 1)

        def extend(done: Tensor, values: Tensor, variances: Tensor) -> list[Tensor]:
            centre, variance = network(all_times[:, done : done + before + after], values[:, done:])
            if self.loss == ARModel.SQUARED_LOSS:
                variance = raw.OnesLike(variance)  # it was not trained
            return [done + after, concat([values, centre], 1), concat([variances, variance], 1)]

        loose = TensorShape([None, None, self.num_features])
        # The first window is outside the loop, where the network can make its variables.
        first = extend(convert_to_tensor(0), past, past[:, :0])
        _, values, variances = while_loop(
            lambda done, *_: done < count, extend, first, [TensorShape([]), loose, loose]
        )
        return [values[:, before : before + count], variances[:, :count]]

    def spec(self, features: Mapping[str, Any], mode: str, optimizer: Any) -> EstimatorSpec:
        statistics, before = _Statistics(self.num_features), self.input_window_size
        network = make_template("model/flat_prediction_model", self._network)
        times = cast(convert_to_tensor(features[TIMES]), dtypes.int64)
        if mode == ModeKeys.PREDICT:
            past_times, past, _ = features[STATE]
            forecast = self._forecast(network, times, past_times, past)
            return EstimatorSpec(mode, statistics.restored(*forecast) | {TIMES: times})
        values = cast(convert_to_tensor(features[VALUES]), dtypes.float32)
        values.set_shape([None, None, self.num_features])
        if mode == ModeKeys.TRAIN:
            statistics.take_in(values)
        windows = self._windows(statistics.standardized(values))
        centre, variance = network(self._windows(times), windows[:, :before])
        loss = self._loss(windows[:, before:], centre, variance, statistics)
        if mode == ModeKeys.TRAIN:
            return EstimatorSpec(mode, loss=loss, train_op=optimizer.minimize(loss, get_global_step()))
        shape = [shape_of(times)[0], -1, self.num_features]
        results = statistics.restored(raw.Reshape(centre, shape), raw.Reshape(variance, shape))
        length = shape_of(times)[1]
        first = length - shape_of(results["mean"])[1]
        results |= {TIMES: times[:, first:], "observed": values[:, first:]}
        metrics = {key: _last_value(value) for key, value in results.items()}
        recent = statistics.standardized(values[:, length - before :])
        state, updates = zip(*map(_last_value, (times[:, length - before :], recent, recent[..., :0])))
        return EstimatorSpec(
            mode,
            loss=loss,
            eval_metric_ops=metrics | {STATE: (state, group(updates)), "average_loss": mean(loss)},
        )


class ARRegressor(Estimator):
    def __init__(
        self,
        periodicities: Any,
        input_window_size: int,
        output_window_size: int,
        num_features: int,
        exogenous_feature_columns: Any = None,
        num_time_buckets: int = 10,
        loss: str = ARModel.NORMAL_LIKELIHOOD_LOSS,
        hidden_layer_sizes: Sequence[int] | None = None,
        anomaly_prior_probability: float | None = None,
        anomaly_distribution: str | None = None,
        optimizer: Any = None,
        model_dir: Any = None,
        config: Any = None,
    ) -> None:
        if exogenous_feature_columns or anomaly_prior_probability is not None or anomaly_distribution:
            not_supported("ARRegressor with exogenous features or a model of anomalies")
        if loss not in (ARModel.SQUARED_LOSS, ARModel.NORMAL_LIKELIHOOD_LOSS):
            raise ValueError(f"There is no loss called {loss!r}.")
        sizes = input_window_size, output_window_size, num_features, num_time_buckets
        model = _Autoregression(periodicities, *sizes, loss, hidden_layer_sizes or ())
        super().__init__(
            lambda features, mode: model.spec(features, mode, optimizer or AdagradOptimizer(0.1)),
            model_dir,
            config,
        )
