"""The manual's examples run, page by page, and its generated page is current."""

import os
import re
import runpy
import shlex
import shutil
import signal
import socket
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from growboost.cli.main import main

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TEXTS = {str(path.relative_to(DOCS)): path.read_text(encoding="utf-8") for path in sorted(DOCS.rglob("*.md"))}
PAGES = {page: EXAMPLE.findall(text) for page, text in TEXTS.items()}
PLAIN_COMMANDS = re.compile(r"(growboost (?:[\w ./=,-]|'[^'\n]*'|\\\n)+\n)+")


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
def test_examples_run(page, readers_folder, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "reader"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    Path("examples").symlink_to(DOCS.parent / "examples")
    names = {"__name__": "__main__"}
    for language, code in PAGES[page]:
        if language == "python":
            exec(compile(code, page, "exec"), names)
        elif PLAIN_COMMANDS.fullmatch(code):  # These need no shell, and a new process would import torch again.
            for line in code.replace("\\\n", " ").splitlines():
                cli(*shlex.split(line)[1:])
        else:
            run_in_shell(code)


def run_in_shell(code):
    """A server gets a free port in place of the page's, and does not outlive its block."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        code = re.sub(r"(--port |127\.0\.0\.1:)8000", rf"\g<1>{free.getsockname()[1]}", code)
    shell = subprocess.Popen(["sh", "-ec", code], env=os.environ | {"no_proxy": "127.0.0.1"}, start_new_session=True)
    try:
        assert shell.wait(timeout=300) == 0, code
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", TEXTS)
def test_links_lead_to_a_page_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = (DOCS / page).parent / name if name else DOCS / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], name


def test_the_training_page_has_every_option(cli):
    options = set(re.findall(r"--[a-z-]+", cli("train", "--help").out)) - {"--help"}
    assert options <= set(re.findall(r"--[a-z-]+", TEXTS["training.md"]))


def test_parameter_page_is_current():
    generated = runpy.run_path(str(DOCS / "parameters.py"))["page"]()
    assert (DOCS / "parameters.md").read_text(encoding="utf-8") == generated, "run `make docs`"
