"""The import rules, and what each command may load."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
HEAVY = {"torch", "triton", "numba", "sklearn"}
MAY_IMPORT = {
    "models": set(),
    "tables": {"models"},
    "metrics": set(),
    "train": {"models", "tables", "metrics", *HEAVY},
    "export": {"models", "serve"},
    "serve": {"models", "tables", "metrics"},
    "report": {"models", "tables", "metrics", "export", "serve"},
    "cli": {"models", "tables", "metrics", "train", "export", "serve", "report"},
}


def ruled_imports(source):
    """Yield each package of ours, or heavy library, that this code imports anywhere."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would hide from these rules"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for first, *rest in (name.split(".") for name in names):
            if first == "growboost" or first in HEAVY:
                yield rest[0] if first == "growboost" else first


def modules_loaded_by(*arguments):
    code = "import sys; from growboost.cli.main import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_imports_are_found_in_every_form():
    source = "import torch.nn, os\nfrom growboost import serve\ndef f():\n    from growboost.train.run import Run"
    assert list(ruled_imports(source)) == ["torch", "serve", "train"]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_package_imports_only_what_it_may(package):
    paths = list((ROOT / package).rglob("*.py"))
    allowed = MAY_IMPORT[package] | {package}
    found = {(str(path), name) for path in paths for name in ruled_imports(path.read_bytes()) if name not in allowed}
    assert paths and not found


def test_every_folder_of_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for package in MAY_IMPORT for path in (ROOT / package).rglob("*.py")}
    assert set(listed) == {".".join(("growboost", *folder.parts)) for folder in folders}


def test_help_loads_nothing_slow():
    assert not modules_loaded_by("--help") & {"numpy", "polars", "rich", "onnxruntime", *HEAVY}


def test_a_forest_trains_without_torch_or_scikit_learn(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i % 7},{i % 5}.5\n" for i in range(40)))
    loaded = modules_loaded_by("train", tmp_path / "t.csv", "--target", "y", "--model", "rgf", "-o", tmp_path / "m")
    assert "numba" in loaded and not loaded & {"torch", "sklearn"}


@pytest.mark.parametrize("command", ["train", "export", "predict", "evaluate", "inspect", "report", "serve"])
def test_each_help_has_an_example(cli, command):
    example = cli(command, "--help").out.partition("Example")[2]
    assert f"growboost {command} " in example
