from stillflow.api.datasets.download import get_file
from stillflow.api.keras.drawing import model_to_dot, plot_model
from stillflow.api.keras.engine.inputs import get_source_inputs
from stillflow.api.keras.examples import normalize, to_categorical
from stillflow.api.keras.progress import Progbar
from stillflow.api.keras.sequences import GeneratorEnqueuer, OrderedEnqueuer, Sequence, SequenceEnqueuer
from stillflow.api.keras.serialization import (
    CustomObjectScope,
    deserialize_keras_object,
    get_custom_objects,
    serialize_keras_object,
)
from stillflow.api.keras.serialization import CustomObjectScope as custom_object_scope
