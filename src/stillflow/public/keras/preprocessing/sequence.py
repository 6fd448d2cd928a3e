from keras_preprocessing.sequence import make_sampling_table, skipgrams

from stillflow.api.keras.preprocessing import TimeseriesGenerator
from stillflow.api.keras.utilities import pad_sequences
