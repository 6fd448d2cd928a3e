"""Kernels generated for this CPU with LLVM, which compiled segments call where XLA's own are slow.

The matrix product takes its operands through strides, so it also does convolutions and their gradients
without copying.
"""
