"""The hosts and clients that `install.sh` puts beside the project."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run_in():
    """Run a script with the Python of a `.venv-*` folder, or with Node, and return the JSON that it prints."""

    def run(folder, *arguments, cwd=None):
        program = shutil.which("node" if folder == "node_modules" else ROOT / folder / "bin" / "python")
        if not (program and (ROOT / folder).is_dir()):
            pytest.skip(f"{folder} is absent; run `make clients`")
        environment = os.environ | {"no_proxy": "127.0.0.1", "PYTHONPATH": "", "ORT_DISABLE_TELEMETRY": "1"}
        done = subprocess.run([program, *arguments], cwd=cwd, env=environment, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run
