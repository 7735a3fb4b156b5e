"""Every Triton kernel compiles for each architecture since Turing, within its shared memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# The most that one block may take, in KB, from the CUDA programming guide's table of compute capabilities.
SHARED_KB = {75: 64, 80: 163, 86: 99, 89: 99, 90: 227, 100: 227, 120: 99}
KERNELS = {"_update", "_look_up", "_chain_forward", "_chain_backward"}


def test_every_kernel_compiles_for_every_architecture_and_fits_its_shared_memory(tmp_path):
    pytest.importorskip("triton")
    cases = [f"{capability},1,{width}" for capability in SHARED_KB for width in (64, 0)]
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), *cases]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    lines = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    compiled = [json.loads(line) for line in lines]
    assert {(own["capability"], own["kernel"]) for own in compiled} == {(a, k) for a in SHARED_KB for k in KERNELS}
    assert [own for own in compiled if own["shared"] > 1024 * SHARED_KB[own["capability"]]] == []
    assert all(own["shared"] for own in compiled if own["kernel"].startswith("_chain"))
