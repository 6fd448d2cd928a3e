"""`tf.manip`."""

from stillflow.api.array.blocks import batch_to_space_nd, space_to_batch_nd
from stillflow.api.array.gather import gather_nd, scatter_nd
from stillflow.api.array.ordering import reverse, roll
from stillflow.api.array.shape import reshape
from stillflow.api.array.tiling import tile
