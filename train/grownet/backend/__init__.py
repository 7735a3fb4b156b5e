"""Where GrowNet runs: devices, threads and processes."""
