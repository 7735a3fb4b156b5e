"""Run the benchmarks of speed, and write each one's section of docs/speed.md. The page's other sections stay.

With no part named, all run but the slow ones; `all` runs those too. Without the real tables, made-up ones stand in.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import speed_jobs
import suite

MADE_UP = {"made_up_4k": (4_000, 10), "made_up_25k": (25_000, 30)}
INTRODUCTION = """\
# Speed

`make bench` writes this page, and `make bench PARTS=NAME` one section of it. Each ratio comes from one run beside its
peer, through the interface that users call. The baseline is the first release.
[Benchmarks](benchmarks.md) has the figures on accuracy.
"""


@dataclass(frozen=True)
class Part:
    """A section of the page. `options` names those of this script that `command` is given."""

    title: str
    about: str
    command: str
    options: tuple[str, ...] = ()
    is_slow: bool = False


PARTS = {
    "scoring": Part(
        "Scoring",
        "On one thread. A ratio is the peer's time over ours.",
        "scoring.py --only peers",
        ("data", "tables", "cache"),
    ),
    "reasons": Part(
        "Reasons", "Beside CatBoost's SHAP values.", "scoring.py --only reasons", ("data", "tables", "cache")
    ),
    "large": Part(
        "Training from 20,000 rows",
        "Beside default CatBoost's fit, at one seed. `train` is the whole command; `fit` leaves imports out.",
        "training.py --only large",
        ("data", "tables"),
    ),
    "small": Part(
        "Training under 5,000 rows",
        "The whole command, at one seed.",
        "training.py --only small",
        ("data", "tables", "baseline"),
    ),
    "start": Part("Start-up", "`train` of one stage on 60 rows.", "training.py --only start", ("baseline",)),
    "compiling": Part(
        "Compiling",
        "It happens once on each machine. The default model compiles the forest's loops in a second process.",
        "training.py --only compiling",
        is_slow=True,
    ),
    "reading": Part(
        "Reading a CSV",
        "Ours also decides each column's type, checks every value, and gathers ranges and categories.",
        "reading.py --only csv",
        ("data", "tables"),
    ),
    "scale": Part(
        "Ten million rows",
        "The default `train` on made-up Parquet files, start-up included.",
        "scale.py --only default",
        is_slow=True,
    ),
    "features": Part("Every feature", "Beside its fastest peer.", "features.py", ("chart",), is_slow=True),
}


def write_made_up(folder: Path) -> None:
    """Write a folder of tables as `suite` reads it."""
    for name, shape in MADE_UP.items():
        speed_jobs.made_up("regression", *shape).write_parquet(folder / f"{name}.parquet")
    entry = {"task": "regression", "target": "y", "group": None}
    entries = [entry | {"name": name, "rows": n_rows} for name, (n_rows, _) in MADE_UP.items()]
    (folder / "manifest.json").write_text(json.dumps(entries))
    (folder / "peers.json").write_text(json.dumps({name: {} for name in MADE_UP}))


def measure(name: str, options: dict[str, list]) -> str:
    """Return the part's section, without its title."""
    part = PARTS[name]
    script, *arguments = part.command.split()
    arguments += [word for option in part.options if options[option] for word in (f"--{option}", *options[option])]
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    figures = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    machine = f"{os.cpu_count()} {platform.machine()} cores with Python {platform.python_version()}"
    return f"\n{part.about}\nPart `{name}`, on {machine}.\n\n{figures}\n"


def write_section(page: Path, title: str, text: str) -> None:
    old = page.read_text().split("\n## ")[1:] if page.exists() else []
    sections = dict(section.split("\n", 1) for section in old) | {title: text}
    titles = [part.title for part in PARTS.values() if part.title in sections]
    page.write_text(INTRODUCTION + "".join(f"\n## {title}\n{sections[title]}" for title in titles))


def main() -> None:
    parser = suite.parser(__doc__)
    quick = [name for name, part in PARTS.items() if not part.is_slow]
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "all"], default=quick)
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--baseline", type=Path, help="a folder that holds the first release's package, `growboost`")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the scoring parts' fitted models between runs")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[1] / "docs" / "speed.md")
    arguments = parser.parse_args()
    options = {"data": [arguments.data], "tables": arguments.tables, "chart": [arguments.page.with_suffix(".svg")]}
    options["baseline"] = [arguments.baseline] if arguments.baseline else []
    with tempfile.TemporaryDirectory() as folder:
        options["cache"] = [arguments.cache or Path(folder, "cache")]
        if not arguments.data.exists():
            write_made_up(Path(folder))
            options |= {"data": [folder], "tables": arguments.tables or list(MADE_UP)}
        for name in PARTS if "all" in arguments.only else arguments.only:
            text, seconds = suite.timed(lambda name=name: measure(name, options))
            write_section(arguments.page, PARTS[name].title, text)
            print(f"## {PARTS[name].title} ({seconds:.0f} s)\n{text}", flush=True)


if __name__ == "__main__":
    main()
