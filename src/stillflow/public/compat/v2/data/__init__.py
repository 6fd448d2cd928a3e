from stillflow.public import _lazy
from stillflow.public.data import (
    Dataset,
    DatasetSpec,
    FixedLengthRecordDataset,
    Options,
    TextLineDataset,
    TFRecordDataset,
)

__getattr__, __dir__ = _lazy.submodules(__name__)
