"""CPUs, where the kernels in `native/` take over what XLA does slowly."""
