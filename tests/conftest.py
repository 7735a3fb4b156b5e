"""Fixtures that every folder of tests shares."""

import os
from dataclasses import dataclass, replace

import pytest
from hypothesis import settings

from growboost.cli.main import main

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Some tests import onnxruntime before growboost can say so.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def brief_students(monkeypatch):
    """The default model with a fraction of its student's work."""
    from growboost.train.teaching import student

    for name in ("SMALL", "LARGE"):
        monkeypatch.setattr(student, name, replace(getattr(student, name), n_stages=4, rows=(8_000, 8_000)))


@pytest.fixture
def cli(capsys):
    """Run a command line in this process: `cli("inspect", path)`. It must succeed unless `fails=True`."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        outcome = Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert (outcome.status != 0) == fails, outcome.err
        return outcome

    return run
