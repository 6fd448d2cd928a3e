"""What is built from the functions of `api`: layers, Keras, slim, Estimator and their kin."""
