"""The hot loops of a training step: `cpu` in numba, `cuda` in Triton, and `plain`, the twin of both.

Every module has `look_up`, `look_up_backward` and `update`, as `plain` documents them. It also says what it has for the
learners. `HAS_CHAIN` means `serves`, `chain_forward` and `chain_backward`, which `chain.FusedChain` documents, and
`HAS_PASSES` means the module `passes`. The twin of both is `chain.PlainChain`.
"""

BLOCK = 256  # Parameters that share a learning rate and a decay.
LANES = 16  # The CPU's products take this many columns at a time.
BETA1, BETA2, EPSILON = 0.9, 0.95, 1e-8
FIXED_POINT = 2.0**40  # Atomic sums of integers, unlike those of floats, do not depend on their order.
