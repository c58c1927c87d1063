"""The kernels that Numba compiles. They are imported only when one is first needed."""
