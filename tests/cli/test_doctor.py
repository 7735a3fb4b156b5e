"""`growboost doctor` on this machine, and on made-up ones with each common fault."""

import json
import os
import subprocess
import sys

import pytest
import torch
from gpu_rig import Rig

from growboost.cli import checkup
from growboost.cli.extras import EXTRAS
from growboost.models.hardware import nvidia_gpus

GPU = "Tesla T4, 15360 MiB, driver 580.65"


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A machine whose nvidia-smi reports one GPU."""
    if torch.cuda.is_available() or sys.platform == "win32":
        pytest.skip("It needs a shell, and no real GPU.")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla T4, 15360 MiB, 580.65'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    nvidia_gpus.cache_clear()
    yield
    nvidia_gpus.cache_clear()


def findings(cli, fails=False):
    found = json.loads(cli("doctor", "--json", fails=fails).out)
    assert found["ok"] != fails
    return found | {check["name"]: check for check in found["checks"]}


def test_a_full_install_passes(cli):
    out = cli("doctor").out
    assert f"torch {torch.__version__}" in out
    assert "ok      train, export and predict on cpu: scored on cpu" in out


def test_a_scoring_install_passes_and_names_the_extras():
    hidden = dict.fromkeys((*EXTRAS["train"], *EXTRAS["server"], "triton"))
    code = f"import sys; sys.modules.update({hidden}); from growboost.cli.main import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "doctor"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ok      onnxruntime on cpu" in done.stdout
    assert "install growboost[train]" in done.stdout and "install growboost[server]" in done.stdout


def test_cpu_builds_beside_a_gpu_are_no_failure_but_get_a_cure(cli, driver):
    found = findings(cli)
    assert found["devices"][1:] == [GPU]
    assert "CUDA build" in found["PyTorch on cuda"]["cure"]
    assert "growboost[gpu]" in found["onnxruntime on cuda"]["cure"]


def test_both_onnxruntime_packages_fail(cli, monkeypatch):
    monkeypatch.setattr(checkup.metadata, "version", lambda name: "1.0")
    assert "Uninstall both" in findings(cli, fails=True)["onnxruntime"]["cure"]


def test_a_package_that_cannot_load_fails(cli, tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(EXTRAS, "train", ("half_installed",))
    assert "libgomp.so.1" in findings(cli, fails=True)["growboost[train]"]["detail"]


def test_a_model_that_learns_nothing_fails(cli, monkeypatch):
    monkeypatch.setattr("growboost.train.grownet.loop.optimiser.Optimiser.step", lambda *arguments: None)
    assert "did not learn" in findings(cli, fails=True)["train, export and predict on cpu"]["detail"]


def test_without_a_c_compiler_the_fused_rungs_fail_and_the_gpu_still_trains(cli, driver, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("Failed to find C compiler.")

    Rig(monkeypatch).set_kernel("look_up", fail)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.delitem(os.environ, "CC", raising=False)
    found = findings(cli, fails=True)
    assert "install gcc" in found["fused kernels in a CUDA graph"]["cure"]
    assert found["plain PyTorch in a CUDA graph"]["status"] == "ok"
    assert found["train, export and predict on cuda"]["status"] == "ok"
