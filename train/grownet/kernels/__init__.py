"""The hot loops of a training step: `cpu` in numba, `cuda` in Triton, and `plain`, the twin of both.

Every module has `look_up`, `look_up_backward` and `update`, as `plain` documents them. `cpu` and `cuda` also have
`serves`, `chain_forward` and `chain_backward`, which `chain.FusedChain` documents; their twin is `chain.PlainChain`.
"""

BLOCK = 256  # Parameters that share a learning rate and a decay.
BETA1, BETA2, EPSILON = 0.9, 0.95, 1e-8
