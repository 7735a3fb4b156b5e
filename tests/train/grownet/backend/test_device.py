"""Where Triton keeps what it compiles."""

import os

import pytest
from grownet_cases import kernels_and_device

from growboost.train.grownet.backend.device import find_room_for_triton


@pytest.mark.parametrize("home", ["missing", "."])
def test_triton_gets_a_folder_that_it_can_write_to(home, tmp_path, monkeypatch):
    knobs = kernels_and_device("cuda")[0].triton.knobs
    monkeypatch.setenv("HOME", str(tmp_path / home))
    monkeypatch.setenv("TRITON_CACHE_DIR", "")  # So that it is put back afterwards.
    for name in ("TRITON_CACHE_DIR", "TRITON_HOME"):
        monkeypatch.delenv(name, raising=False)
    find_room_for_triton()
    assert os.path.isdir(knobs.cache.dir) if home == "missing" else "TRITON_CACHE_DIR" not in os.environ
