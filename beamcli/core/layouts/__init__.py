"""The memory layouts that Python and the kernels share."""
