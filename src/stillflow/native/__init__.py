"""One matrix-product kernel, generated for this CPU with LLVM, that compiled segments call.

It takes its operands through strides, so it also does convolutions and their gradients without copying.
"""
