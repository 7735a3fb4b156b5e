"""Kill `growboost train` with SIGKILL at random moments, resume it, and compare the model with an uninterrupted one.

The moments are spread from the first checkpoint to the end of the process. Two runs go at a time, one thread each.
"""

import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import suite

from growboost.train.runtime.checkpoints import checkpoint_folder

KINDS = {
    "GrowNet": ("--set", "n_stages=6"),
    "GrowNet, time split": ("--set", "n_stages=3", "--time", "age"),
    "RGF": ("--model", "rgf", "--set", "n_jobs=1"),
    "Blend": ("--model", "blend", "--preset", "fast", "--set", "rgf__n_jobs=1"),
}
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}


def train(command: list[str], output: Path, kill_after: float | None = None) -> tuple[float, str | None]:
    """Return the seconds from the first checkpoint to the end, and what was said; None if the run was killed."""
    with subprocess.Popen([*command, "-o", output], stderr=subprocess.PIPE, text=True, env=ONE_THREAD) as process:
        while process.poll() is None and not checkpoint_folder(output).exists():
            time.sleep(0.01)
        start = time.perf_counter()
        try:
            process.wait(kill_after)
        except subprocess.TimeoutExpired:
            process.kill()
            return 0.0, None
        said = process.stderr.read()
    if process.returncode:
        raise RuntimeError(said)
    return time.perf_counter() - start, said


def measure(kind: str, data: Path, target: str, n_kills: int) -> tuple[str, int, int, int]:
    command = [*suite.GROWBOOST, "train", str(data), "--target", target, *KINDS[kind]]
    reference, output = data.with_name(f"{kind}.reference"), data.with_name(f"{kind}.growboost")
    seconds, _ = train(command, reference)
    rng, killed, resumed, same = random.Random(kind), 0, 0, 0
    while killed < n_kills:
        output.unlink(missing_ok=True)
        lasted, said = train(command, output, kill_after=rng.uniform(0, seconds))
        if said is not None:  # It ended first, because the reference run was slower.
            seconds = lasted
            continue
        killed += 1
        resumed += "Resuming" in train([*command, "--resume"], output)[1]
        same += output.read_bytes() == reference.read_bytes()
    return kind, killed, resumed, same


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--kills", type=int, default=5, help="for each kind of run")
    arguments = parser.parse_args()
    table = suite.load_tables(arguments.data)["adult"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        data = Path(folder, "train.parquet")
        table.frame("train").head(15_000).write_parquet(data)
        rows = pool.map(lambda kind: measure(kind, data, table.target, arguments.kills), KINDS)
        suite.print_table(["Run", "Kills", "Went on from a checkpoint", "Same file, byte for byte"], rows)


if __name__ == "__main__":
    main()
