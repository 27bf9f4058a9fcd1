"""The gate as a C library, generated from the runtime's kernels."""
