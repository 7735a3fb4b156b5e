"""Scoring 1M numeric rows from host memory on a GPU, beside one CPU thread. Needs growboost[gpu], onnx and onnx-ir.

The model has the default shape and random weights, which cost what trained ones do.
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from suite import median_seconds, parser, print_table, timed

from growboost.export import graph_bytes
from growboost.models import InputError
from growboost.serve import Predictor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from factories import make_model

N_COLUMNS = 28
SIZE = {"n_learners": 8, "d_hidden": 64, "n_knots": 50, "width": 4}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=1_000_000)
    n_rows = arguments.parse_args().rows
    content = graph_bytes(make_model(n_numeric=N_COLUMNS, n_categorical=0, size=SIZE))
    rows = np.random.default_rng(0).standard_normal((n_rows, N_COLUMNS))
    rows[::97, 3] = np.nan
    print(f"onnxruntime {onnxruntime.__version__}; {n_rows:,} rows of {N_COLUMNS} numbers; {SIZE}", flush=True)

    automatic = Predictor(content)
    picks = []
    for size in (1, 10_000, n_rows, 1):
        seconds = timed(lambda size=size: automatic.predict(rows[:size]))[1]
        picks.append((f"{size:,}", "started" if automatic.uses_gpu else "not started", seconds * 1e3))
    print_table(["Rows, in turn, under auto", "GPU afterwards", "ms, any start included"], picks)

    cpu = Predictor(content, threads=1, device="cpu")
    expected, cpu_seconds = timed(lambda: cpu.predict(rows))

    def measure(device: str, threads: int | None) -> tuple:
        predictor = Predictor(content, threads=threads, device=device)
        gap = float(np.abs(predictor.predict(rows) - expected).max() / expected.std())
        seconds = median_seconds(lambda: predictor.predict(rows))
        one_row = median_seconds(lambda: predictor.predict(rows[:1]), 0.1)
        used = "GPU" if predictor.uses_gpu else "CPU"
        return device, used, predictor.threads, seconds * 1e3, cpu_seconds / seconds, gap, one_row * 1e6

    print(f"\nOne CPU thread takes {cpu_seconds * 1e3:,.0f} ms.")
    print_table(
        ["Device", "Used", "Threads", "ms", "Times one CPU thread", "Largest difference / spread", "One row, us"],
        (measure(*case) for case in [("cuda", 1), ("cuda", None), ("auto", None), ("cpu", None)]),
    )


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
