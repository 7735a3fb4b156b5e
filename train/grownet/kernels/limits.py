"""The learners that the Triton chain serves. This module needs no Triton."""

import torch

MAX_LAYERS = 4  # Layers are unrolled, and each takes a second or more to compile.


def max_width() -> int:
    """A layer's weights must fit in shared memory: 99 KB or more since Ampere, but 64 KB before it and on AMD."""
    is_small = torch.cuda.is_available() and (torch.version.hip or torch.cuda.get_device_capability() < (8, 0))
    return 64 if is_small else 128
