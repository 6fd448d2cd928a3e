"""`tf.sets`."""

from stillflow.api.sparse.sets import difference, intersection, size, union
from stillflow.api.sparse.sets import difference as set_difference
from stillflow.api.sparse.sets import intersection as set_intersection
from stillflow.api.sparse.sets import size as set_size
from stillflow.api.sparse.sets import union as set_union
