"""A whole `growboost train` on a GPU, beside a whole process in which XGBoost gets to the same error there.

Both start Python and CUDA, read the same Parquet files and encode them. XGBoost grows just the trees that it needs,
counted beforehand on the test rows; where it never gets there, those of its best error. Kernels are compiled already.
"""

import sys
from collections.abc import Iterator

import numpy as np
import suite
from suite import SuiteTable
from training import train_command

DEPTHS = (7, 14)
CASES = (("--model=grownet", "--preset=fast"), ("--model=grownet",), ())


def fit_xgboost(table: SuiteTable, device: str, depth: int, watched: str, **parameters: int) -> np.ndarray:
    """Return the error on the `watched` rows after each tree."""
    parts = map(table.part, ("train", watched))
    model = suite.fit_peer("xgboost", table.task, *parts, max_depth=depth, device=device, **parameters)[0]
    return np.array(*model.evals_result()["validation_0"].values())


def rows(table: SuiteTable, device: str) -> Iterator[list]:
    curves = {depth: fit_xgboost(table, device, depth, "test") for depth in DEPTHS}
    for options in CASES:
        train_command(table, f"--device={device}", *options)  # Compiles.
        seconds, error = train_command(table, f"--device={device}", *options)
        peers = []
        for depth, curve in curves.items():
            goal = max(error, curve.min())
            n_trees = int(np.argmax(curve <= goal)) + 1
            command = [sys.executable, *sys.argv, "--xgboost", str(depth), str(n_trees)]
            peers.append((goal, suite.run_process(command).seconds, depth, n_trees))
        peer_error, peer_seconds, depth, n_trees = min(peers)
        peer = [f"{n_trees} of depth {depth}", f"{peer_error:.4g}", peer_seconds, peer_seconds / seconds]
        yield [" ".join(options) or "the defaults", f"{error:.4g}", seconds, *peer]


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--table", default="nycflights13")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda")
    parser.add_argument("--xgboost", type=int, nargs=2, metavar=("DEPTH", "TREES"), help="be the peer's process")
    arguments = parser.parse_args()
    table = suite.load_tables(arguments.data)[arguments.table]
    if arguments.xgboost:
        depth, n_trees = arguments.xgboost
        fit_xgboost(table, arguments.device, depth, "valid", n_estimators=n_trees)
        return
    header = [table.name, "Test error", "Seconds", "XGBoost's trees", "Its error", "Its seconds", "Times as fast"]
    suite.print_table(header, rows(table, arguments.device))


if __name__ == "__main__":
    main()
