"""Where GrowNet runs: devices, CUDA graphs, threads and processes."""
