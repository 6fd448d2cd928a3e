from stillflow.frameworks.keras.callbacks.base import (
    BaseLogger,
    Callback,
    History,
    LambdaCallback,
    ProgbarLogger,
)
from stillflow.frameworks.keras.callbacks.reporting import CSVLogger, TensorBoard
from stillflow.frameworks.keras.callbacks.steering import (
    EarlyStopping,
    LearningRateScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
    TerminateOnNaN,
)
