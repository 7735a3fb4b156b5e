"""The manual's examples run, page by page, and its generated page is current."""

import os
import re
import runpy
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from growboost.cli.main import main

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = {path.name: EXAMPLE.findall(path.read_text(encoding="utf-8")) for path in sorted(DOCS.glob("*.md"))}


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    age, spend = rng.integers(18, 80, n_rows), rng.gamma(2, 50, n_rows).round(2)
    city = rng.choice(["Lyon", "Oslo", "Zürich"], n_rows)
    signup = np.datetime64("2023-01-01") + rng.integers(0, 700, n_rows)
    churned = rng.logistic(size=n_rows) < (45 - age) / 15 + (city == "Oslo") - spend / 100
    ids = np.arange(n_rows) + 1000 * seed
    return pl.DataFrame({"age": age, "city": city, "signup": signup, "spend": spend, "churned": churned, "id": ids})


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    customers(300, 1).write_csv(folder / "train.csv")
    customers(60, 2).write_csv(folder / "new.csv")
    data, model, graph = (str(folder / name) for name in ("train.csv", "model.growboost", "model.onnx"))
    assert main(["train", data, "--target", "churned", "-o", model, "--set", "n_stages=2"]) == 0
    assert main(["export", model, "-o", graph]) == 0
    return folder


@pytest.mark.parametrize("page", [name for name, examples in PAGES.items() if examples])
def test_examples_run(page, readers_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "reader"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for language, code in PAGES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, f"{code}\n{done.stderr}"


def test_parameter_page_is_current():
    generated = runpy.run_path(str(DOCS / "parameters.py"))["page"]()
    assert (DOCS / "parameters.md").read_text(encoding="utf-8") == generated, "run `make docs`"
