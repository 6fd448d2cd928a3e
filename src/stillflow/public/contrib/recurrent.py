"""`tf.contrib.recurrent`."""

from stillflow.frameworks.recurrent.functional import bidirectional_functional_rnn, functional_rnn
