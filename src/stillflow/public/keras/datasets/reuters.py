from stillflow.frameworks.datasets.keras import load_reuters as load_data
from stillflow.frameworks.datasets.keras import reuters_word_index as get_word_index
