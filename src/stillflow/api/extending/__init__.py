"""The private machinery with which libraries extend TensorFlow: registries, decorators and graph queries."""
