"""`tf.test`: what a program's own tests are written with."""
