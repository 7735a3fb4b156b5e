"""Compile every Triton kernel for GPUs that are not here, and print the shared memory that each needs, as JSON lines.

python compile_kernels.py CAPABILITY,N_LAYERS,D_HIDDEN...    # A D_HIDDEN of 0 means the most that the GPU serves.
"""

import json
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from growboost.train.grownet.kernels import BLOCK, cuda
from growboost.train.grownet.kernels.limits import max_width
from growboost.train.grownet.network.chain import FusedChain
from growboost.train.grownet.network.weights import Shape, Weights


def pretend(capability):
    """Make Triton and torch see such a GPU, and make each launch a compilation and no more."""

    def compile_only(kernel, grid):
        def launch(*arguments, **options):
            shared = kernel.warmup(*arguments, grid=grid, **options).metadata.shared
            size = [options.get("LAYERS"), options.get("WIDTH")]
            print(json.dumps({"capability": capability, "kernel": kernel.__name__, "size": size, "shared": shared}))

        return launch

    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        get_current_device=lambda: capability,  # Triton keeps what it has compiled by device.
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.__getitem__ = compile_only
    torch.cuda.is_available, torch.cuda.get_device_capability = lambda: True, lambda: divmod(capability, 10)
    torch.backends.cuda.matmul.fp32_precision = "tf32"


def launch_all(n_layers, width):
    cuda.update(*torch.zeros(5, BLOCK), torch.zeros(1, 2), torch.zeros(1), 1.0)
    source, x = torch.zeros(3, dtype=torch.int32), torch.zeros(1, 4, 3)
    for look_up in (cuda.look_up, cuda.look_up_backward):
        look_up(torch.zeros(2), x, source, source[None], x)
    weights = Weights.zeros(Shape(1, 1, n_layers, width, n_channels=1, n_raw=1), "cpu")
    chain, shares = FusedChain(weights, True, 8192, cuda), torch.zeros(1, 8192, width)
    mask = torch.ones(1, 1, 8192, width, dtype=torch.uint8)
    chain.backward(chain.forward(shares, shares, mask, training=True), weights.zeros_like())


if __name__ == "__main__":
    for case in sys.argv[1:]:
        capability, n_layers, width = map(int, case.split(","))
        pretend(capability)
        launch_all(n_layers, width or max_width())
