"""Fixed runs of the worn stand-in, on which the scripts in `benchmarks/` score a gate."""
