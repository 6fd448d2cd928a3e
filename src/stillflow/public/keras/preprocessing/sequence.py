from keras_preprocessing.sequence import make_sampling_table, skipgrams

from stillflow.api.keras.examples import pad_sequences
from stillflow.api.keras.preprocessing import TimeseriesGenerator
