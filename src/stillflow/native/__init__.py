"""Kernels generated for this CPU with LLVM, which are called where XLA's or NumPy's own are slow.

The matrix product takes its operands through strides, so it also does convolutions and their gradients
without copying.
"""
