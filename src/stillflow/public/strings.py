"""`tf.strings`."""

from stillflow.api.strings.join import string_join as join
