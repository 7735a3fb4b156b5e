"""Compiled code is kept where it can be, and runs where it cannot."""

import importlib
import runpy
import sys

import numba
import pytest

from growboost.train.runtime.compiling import awaits_cache, compile_elsewhere, compile_once, on_first_compile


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


KERNEL = """
import numpy as np
from growboost.train.runtime.compiling import compile_once

@compile_once
def doubled(x):
    return np.full(2, x)

if __name__ == "__main__":
    from kernel import doubled
    doubled(1)
"""


def test_what_another_process_has_compiled_is_loaded_and_not_compiled_again(tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "kernel", raising=False)
    doubled, said = importlib.import_module("kernel").doubled, []
    assert awaits_cache(doubled)
    compile_elsewhere("kernel")
    assert not awaits_cache(doubled)
    with on_first_compile(lambda: said.append("compiling")):
        assert doubled(21).tolist() == [21, 21]
    assert not said
