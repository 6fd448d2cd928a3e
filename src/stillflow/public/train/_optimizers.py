from stillflow.api.train.coordinator import Coordinator, LooperThread
from stillflow.api.train.moving_averages import ExponentialMovingAverage
from stillflow.api.variables.global_step import (
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
    global_step,
)
