"""Write parameters.md from the settings' own declarations. `make docs` runs this."""

import dataclasses
from pathlib import Path

from growboost.train.core.settings import describe_allowed
from growboost.train.pipeline.kinds import SETTINGS

PAGE = Path(__file__).with_suffix(".md")
OPENING = """# Parameters

Each is a keyword of the estimators and a name for `growboost train --set NAME=VALUE`.
[Python](python.md) has the keywords that only estimators take. `make docs` writes this page from the code.
"""
SECTIONS = {
    "auto": "## The default model\n",
    "grownet": "## GrowNet\n",
    "rgf": "## Regularized Greedy Forest\n",
    "blend": "## Blend\n\nEvery other parameter above is also a blend's, as `grownet__NAME` or `rgf__NAME`.\n",
}


def table(kind: str) -> str:
    rows = [
        (f"`{field.name}`", f"`{field.default!r}`", describe_allowed(field), field.metadata["help"])
        for field in dataclasses.fields(SETTINGS[kind])
        if "__" not in field.name
    ]
    lines = [("Name", "Default", "Allowed", "Meaning"), ("---",) * 4, *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def page() -> str:
    return "\n".join([OPENING, *(f"{heading}\n{table(kind)}" for kind, heading in SECTIONS.items())])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
