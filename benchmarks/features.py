"""Time every feature through Python and the command line, beside the fastest peer.

The tables are made up, and no default was tuned on them. Each job runs in its own process with every core.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import speed_jobs
from suite import GROWBOOST, PEERS, Finished, print_table, run_process

SIZES = {"small": (5_000, 10), "large": (100_000, 30)}
FITS = [("GrowBoost", "regression"), *(("GrowNet", task) for task in speed_jobs.TASKS)]
FITS += [("RGF", "regression"), ("RGF", "multiclass"), ("Blend", "regression")]
MODELS = {"GrowBoost": "auto", "GrowNet": "grownet", "RGF": "rgf", "Blend": "blend"}
QUICKEST_FIRST = ("lightgbm", "xgboost", "catboost")

# What a peer's user would write in place of each command.
PEER_PREDICT = """
import pickle, sys, pandas
model = pickle.load(open(sys.argv[1], "rb"))
rows = pandas.read_csv(sys.argv[2], dtype={"shop": "category", "kind": "category"})
pandas.Series(model.predict(rows.drop(columns="y"))).to_csv(sys.argv[3])
"""
INTRODUCTION = """\
The tables are made up, with two text columns, gaps, and a tenth of the rows each for validation and test.
GrowBoost is the default model.

The peer is the quickest of LightGBM and XGBoost, stopped early, and default CatBoost, at that job and in the same run.
Only the fast preset stands beside LightGBM at its own defaults, 100 trees, which is quicker and less accurate.
A ratio is the peer's time over ours: above 1, growboost is faster. A fit's error is over that same peer's: below 1,
growboost is more accurate. Python times leave imports out; command times are whole processes, start-up and reading
included, on both sides. Memory is the process's peak."""


@dataclass(frozen=True)
class Timing:
    who: str
    process: Finished
    seconds: float
    error: float | None = None
    after: float = 0.0

    def whole(self) -> "Timing":
        """From the start of the process to the end of its job."""
        return Timing(self.who, self.process, self.process.seconds - self.after)


def in_python(folder: Path, job: str, who: str, *arguments: str, timeout: float | None = None) -> Timing | None:
    process = run_process([sys.executable, speed_jobs.__file__, folder, job, who, *arguments], timeout=timeout)
    return process and Timing(who, process, **json.loads(process.output.splitlines()[-1]))


def as_command(who: str, *command: str | Path) -> Timing:
    process = run_process(command)
    return Timing(who, process, process.seconds)


def quickest_fit(folder: Path, task: str) -> Timing:
    """Scoring needs every peer's regression model. In the other tasks, a peer that has lost is stopped."""
    timings: list[Timing] = []
    for peer in QUICKEST_FIRST:
        limit = None if task == "regression" else min((timing.whole().seconds for timing in timings), default=None)
        timings += filter(None, [in_python(folder, "fit", peer, task, timeout=limit)])
    return min(timings, key=lambda timing: timing.seconds)


def comparisons(folder: Path) -> Iterator[tuple[str, Timing, Timing]]:
    def quickest(job: str, *arguments: str) -> Timing:
        return min((in_python(folder, job, peer, *arguments) for peer in PEERS), key=lambda timing: timing.seconds)

    yield "Read a CSV", in_python(folder, "read", "ours"), in_python(folder, "read", "polars")
    yield "Encode", in_python(folder, "encode", "ours"), in_python(folder, "encode", "lightgbm")
    peers = {task: quickest_fit(folder, task) for task in speed_jobs.TASKS}
    for kind, task in FITS:
        yield f"Fit {kind}, {task}", in_python(folder, "fit", kind, task), peers[task]
        train = [*GROWBOOST, "train", folder / f"{task}-train.csv", "--valid", folder / f"{task}-valid.csv"]
        train += ["--target=y", f"--task={task}", f"--model={MODELS[kind]}", "-o", folder / f"{kind}-{task}.growboost"]
        train += ["--group=query"] * (task == "ranking")
        yield f"`train` {kind}, {task}", as_command("ours", *train), peers[task].whole()
    quick = (in_python(folder, "fit", who, "regression", "fast") for who in ("GrowBoost", "lightgbm"))
    yield "Fit the fast preset, regression", *quick

    saving, scoring = quickest("export"), {rows: quickest("score", rows) for rows in ("one", "all")}
    for kind in ("GrowBoost", "RGF"):
        yield f"Export {kind}", in_python(folder, "export", kind), saving
        for rows, name in (("one", "one row"), ("all", "all rows")):
            yield f"Score {name}, {kind}", in_python(folder, "score", kind, rows), scoring[rows]
    model, graph, data = (
        folder / "GrowBoost-regression.growboost",
        folder / "model.onnx",
        folder / "regression-train.csv",
    )
    yield "`export`", as_command("ours", *GROWBOOST, "export", model, "-o", graph), saving.whole()
    scripts = (
        as_command(peer, sys.executable, "-c", PEER_PREDICT, folder / f"{peer}-regression.pickle", data, folder / "out")
        for peer in PEERS
    )
    script = min(scripts, key=lambda timing: timing.seconds)
    yield "`predict`", as_command("ours", *GROWBOOST, "predict", graph, data, "-o", folder / "out.csv"), script
    yield "`evaluate`", as_command("ours", *GROWBOOST, "evaluate", graph, data), script
    imports = (as_command(peer, sys.executable, "-c", f"import {peer}") for peer in PEERS)
    yield "Start-up: `--help`", as_command("ours", *GROWBOOST, "--help"), min(imports, key=lambda peer: peer.seconds)


def cells(job: str, ours: Timing, peer: Timing) -> list:
    error = ours.error / peer.error if ours.error else ""
    memory = [round(timing.process.peak_bytes / 1e6) for timing in (ours, peer)]
    return [job, ours.seconds, peer.who, peer.seconds / ours.seconds, error, *memory]


def plot(results: dict[str, list[list]], path: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 7.5), layout="constrained")
    for (size, rows), marker in zip(results.items(), "os", strict=False):
        axes.plot([row[3] for row in rows], [row[0].replace("`", "") for row in rows], marker, label=f"{size} table")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="The fastest peer's time over ours (right of the line, growboost is faster)")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments = parser.parse_args()
    header = ["Job", "Ours, s", "Peer", "Speed ratio", "Error ratio", "Our MB", "Peer's MB"]
    results: dict[str, list[list]] = {}
    print(INTRODUCTION)
    for size in arguments.sizes:
        print("\n### {:,} rows of {} numbers".format(*SIZES[size]))
        with tempfile.TemporaryDirectory() as folder:
            speed_jobs.write_tables(Path(folder), *SIZES[size])
            rows = results[size] = []
            print_table(header, (rows.append(cells(*pair)) or rows[-1] for pair in comparisons(Path(folder))))
    if arguments.chart:
        plot(results, arguments.chart)
        print(f"\n![The peer's time over ours, for each job]({arguments.chart.name})")


if __name__ == "__main__":
    main()
