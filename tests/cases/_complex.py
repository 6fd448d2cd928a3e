"""`tf.gradients` needs real outputs."""


def in_parts(build):
    """`build`, with each output split into its real and its doubled imaginary part."""

    def split(tf, *inputs):
        return [[tf.real(z), 2 * tf.imag(z)] for z in tf.nest.flatten(build(tf, *inputs))]

    return split
