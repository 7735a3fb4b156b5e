"""Compiled code is kept where it can be, and runs where it cannot."""

import runpy

import numba
import pytest

from growboost.train.runtime.compiling import compile_once


@pytest.mark.parametrize("has_home", [True, False])
def test_a_kernel_in_a_folder_that_cannot_be_written_to(has_home, tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text("def double(x):\n    return 2 * x\n")
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops root too, which permissions do not.
    if not has_home:
        (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert compile_once(runpy.run_path(str(tmp_path / "kernel.py"))["double"])(21) == 42
    assert any(tmp_path.rglob("*.nbi")) == has_home
