"""`tf.data`."""

from stillflow.api.data.dataset import (
    AUTOTUNE,
    Dataset,
    DatasetSpec,
    get_output_classes,
    get_output_shapes,
    get_output_types,
)
from stillflow.api.data.iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from stillflow.api.data.options import Options
from stillflow.api.data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from stillflow.api.data.results import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from stillflow.public import _lazy

__getattr__, __dir__ = _lazy.submodules(__name__)
