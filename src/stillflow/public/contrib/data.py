"""`tf.contrib.data`, with the classes that it had before `tf.data`."""

from stillflow.api.data.grouping import reduce_dataset
from stillflow.api.data.recipes import read_batch_features
from stillflow.api.data.transformations import (
    assert_element_shape,
    batch_and_drop_remainder,
    padded_batch_and_drop_remainder,
    sliding_window_batch,
    sloppy_interleave,
)
from stillflow.public.data import (
    Dataset,
    FixedLengthRecordDataset,
    Iterator,
    TextLineDataset,
    TFRecordDataset,
)
from stillflow.public.data.experimental import *
