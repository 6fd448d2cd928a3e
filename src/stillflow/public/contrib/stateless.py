"""`tf.contrib.stateless`."""

from stillflow.public.random import stateless_multinomial, stateless_truncated_normal
from stillflow.public.random import stateless_normal as stateless_random_normal
from stillflow.public.random import stateless_uniform as stateless_random_uniform
