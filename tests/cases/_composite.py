"""Rows for functions that Stillflow builds from other nodes than TensorFlow does."""


def composite_rows(cases):
    def add(name, build, *inputs, shaped=False, **options):
        """`shaped` tells the graph the inputs' shapes, for a function that TensorFlow refuses without."""

        def with_shapes(tf, *given):
            for tensor, value in zip(given, inputs):
                tensor.set_shape(value.shape)
            return build(tf, *given)

        cases.op(name, with_shapes if shaped else build, *inputs, same_graph=False, **options)

    return add
