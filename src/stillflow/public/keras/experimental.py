from stillflow.api.feature_columns.layers import SequenceFeatures
from stillflow.api.keras.optimizers.schedules import (
    CosineDecay,
    CosineDecayRestarts,
    LinearCosineDecay,
    NoisyLinearCosineDecay,
)
from stillflow.api.keras.recurrent.cells import PeepholeLSTMCell
