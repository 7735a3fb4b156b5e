"""The machine that a fit runs on: memory, processes, compiled code and checkpoints."""
