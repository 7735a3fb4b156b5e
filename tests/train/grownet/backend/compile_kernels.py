"""Compile the Triton kernels for a GPU that is not here, and print the most shared memory that each shape needs.

python compile_kernels.py CAPABILITY N_LAYERS,D_HIDDEN,N_ROWS...
"""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from growboost.train.grownet.kernels import BLOCK, cuda
from growboost.train.grownet.network.chain import FusedChain
from growboost.train.grownet.network.weights import Shape, Weights


def main(capability, *shapes):
    compiled = []

    def compile_only(kernel, grid):
        return lambda *arguments, **options: compiled.append(kernel.warmup(*arguments, grid=grid, **options))

    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", int(capability), 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
    )
    triton.runtime.driver.set_active(driver)
    triton.JITFunction.__getitem__ = compile_only
    torch.backends.cuda.matmul.fp32_precision = "tf32"

    cuda.update(*torch.zeros(5, BLOCK), torch.zeros(1, 2), torch.zeros(1), 1.0)
    source, x = torch.zeros(3, dtype=torch.int32), torch.zeros(1, 4, 3)
    for look_up in (cuda.look_up, cuda.look_up_backward):
        look_up(torch.zeros(2), x, source, source[None], x)
    for shape in shapes:
        n_layers, width, n_rows = map(int, shape.split(","))
        weights = Weights.zeros(Shape(1, 1, n_layers, width, n_channels=1, n_raw=1), "cpu")
        chain, shares = FusedChain(weights, True, n_rows, cuda), torch.zeros(1, n_rows, width)
        chain.backward(
            chain.forward(shares, shares, torch.ones(1, 1, n_rows, width, dtype=torch.uint8), training=True),
            weights.zeros_like(),
        )
        print(max(kernel.metadata.shared for kernel in compiled[-2:]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
