"""Print the oldest release that pyproject.toml allows of each package in the extras given, as constraints for pip."""

import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
lines = project["dependencies"] + [line for extra in sys.argv[1:] for line in project["optional-dependencies"][extra]]
for requirement in map(Requirement, lines):
    (floor,) = (limit.version for limit in requirement.specifier if limit.operator == ">=")
    print(f"{requirement.name}=={floor}")
