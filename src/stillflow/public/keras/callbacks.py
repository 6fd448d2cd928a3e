from stillflow.api.keras.callbacks.base import BaseLogger, Callback, History, LambdaCallback, ProgbarLogger
from stillflow.api.keras.callbacks.reporting import CSVLogger, TensorBoard
from stillflow.api.keras.callbacks.steering import (
    EarlyStopping,
    LearningRateScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
    TerminateOnNaN,
)
