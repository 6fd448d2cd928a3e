"""Branches and loops in the dataflow form of TensorFlow 1: Switch, Merge, Enter and Exit."""
