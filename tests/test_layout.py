"""What each command may load. `make lint` checks the import rules."""

import subprocess
import sys

import pytest

HEAVY = {"torch", "triton", "numba", "sklearn"}


def modules_loaded_by(*arguments):
    code = "import sys; from growboost.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_nothing_slow():
    assert not modules_loaded_by("--help") & {"numpy", "polars", "rich", "onnxruntime", *HEAVY}


def test_a_forest_trains_without_torch_or_scikit_learn(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 5}.5\n" for i in range(40)))
    loaded = modules_loaded_by("train", tmp_path / "t.csv", "--target", "y", "--model", "rgf", "-o", tmp_path / "m")
    assert "numba" in loaded and not loaded & {"torch", "sklearn"}


@pytest.mark.parametrize("command", ["train", "export", "predict", "evaluate", "inspect", "report", "serve", "doctor"])
def test_each_help_has_an_example(cli, command):
    example = cli(command, "--help").out.partition("Example")[2]
    assert ["growboost", command] == example.split()[1:3]
