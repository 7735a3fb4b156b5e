"""When the GPU starts beside reading."""

import subprocess
import sys
import threading
from pathlib import Path

import pytest

from growboost.train.runtime import head_start


@pytest.mark.parametrize(
    ("device", "n_bytes", "has_driver", "starts"),
    [
        ("auto", 100, True, True),
        ("auto", 99, True, False),
        ("cuda", 1, True, True),
        ("cpu", 100, True, False),
        ("auto", 100, False, False),
    ],
)
def test_it_starts_only_where_it_is_wanted_and_has_ended_after_the_block(
    device, n_bytes, has_driver, starts, tmp_path, monkeypatch
):
    reading, seen = threading.Event(), []

    def start():
        seen.append(reading.wait(60))
        raise RuntimeError("No GPU after all.")

    monkeypatch.setattr(head_start, "_start", start)
    monkeypatch.setattr(head_start, "LARGE_BYTES", 100)
    monkeypatch.setattr(head_start, "has_nvidia_driver", lambda: has_driver)
    (tmp_path / "table").write_bytes(bytes(n_bytes))
    with head_start.starting_gpu(device, [tmp_path / "table"]):
        reading.set()
    assert seen == [True] * starts


def test_preparing_a_table_beside_it_imports_no_torch():
    code = "import sys; from preparing import noise, prepared; prepared(noise(50)); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
