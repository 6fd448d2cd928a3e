"""The ops of `tf.data`: each dataset op says how to iterate, and iterators do it."""
