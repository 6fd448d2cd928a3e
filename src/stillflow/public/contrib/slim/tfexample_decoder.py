"""`slim.tfexample_decoder`."""

from stillflow.api.slim.tfexample_decoder import (
    BackupHandler,
    BoundingBox,
    Image,
    ItemHandler,
    ItemHandlerCallback,
    LookupTensor,
    SparseTensor,
    Tensor,
    TFExampleDecoder,
)
