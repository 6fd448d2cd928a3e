from stillflow.frameworks.datasets.keras import imdb_word_index as get_word_index
from stillflow.frameworks.datasets.keras import load_imdb as load_data
