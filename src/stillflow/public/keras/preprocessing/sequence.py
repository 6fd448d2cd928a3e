from keras_preprocessing.sequence import make_sampling_table, skipgrams

from stillflow.frameworks.keras.examples import pad_sequences
from stillflow.frameworks.keras.preprocessing import TimeseriesGenerator
