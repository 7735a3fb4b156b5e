"""All of `growboost doctor`'s checks, in order. Each runs only where those that it needs have passed."""

import contextlib
import importlib
import importlib.util
import platform
from collections.abc import Iterator
from functools import partial
from importlib import metadata

import numpy as np

from growboost.cli.extras import EXTRAS
from growboost.models.checks import Check, checked
from growboost.models.wording import listed

RUNTIMES = ("onnxruntime", "onnxruntime-gpu")
PACKAGES = ("growboost", "numpy", "polars", *RUNTIMES, "torch", "triton", "numba", "scikit-learn", "onnx")


def versions() -> dict[str, str]:
    """Those of Python and of the packages that are installed."""
    found = {"python": platform.python_version()}
    for name in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def all_checks() -> Iterator[Check]:
    passed: set[str] = set()

    def noted(*checks: Check) -> Iterator[Check]:
        passed.update(check.name for check in checks if check.status == "ok")
        yield from checks

    if set(RUNTIMES) <= versions().keys():
        detail = "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files"
        yield Check("onnxruntime", "failed", detail, "Uninstall both, then install growboost[gpu] or growboost[cpu].")
    yield from noted(*map(_extra, EXTRAS))
    scoring_devices = []
    if "growboost[cpu]" in passed:
        from growboost.serve.scoring import checkup as scoring

        yield from noted(*scoring.scoring_checks())
        scoring_devices = ["cpu"] * (scoring.ON_CPU in passed) + ["cuda"] * (scoring.ON_CUDA in passed)
    if "growboost[train]" in passed:
        from growboost.train.pipeline import checkup as training

        for check in training.training_checks():
            yield from noted(check)
        steps = "train, export and predict" if scoring_devices else "train"
        for device in ["cpu"] + ["cuda"] * (training.ON_CUDA in passed):
            yield checked(f"{steps} on {device}", partial(_train_export_predict, device, scoring_devices))


def _extra(extra: str) -> Check:
    name, modules = f"growboost[{extra}]", EXTRAS[extra]
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        return Check(name, "absent", f"no {listed(missing, 3, str)}", f"To use it, install {name}.")

    def load() -> None:
        for module in modules:
            importlib.import_module(module)

    return checked(name, load)


def _train_export_predict(device: str, scoring_devices: list[str]) -> str:
    from growboost.train import GrowNetRegressor
    from growboost.train.core.example import tiny_problem

    rows = tiny_problem().sample
    x, y = rows.features, rows.y[:, 0]
    estimator = GrowNetRegressor(n_stages=4, device=device, random_state=0).fit(x, y)
    expected = estimator.predict(x)
    if not (error := np.std(expected - y) / np.std(y)) < 0.5:
        raise ArithmeticError(f"the model did not learn: its error is {error:.2g} of the target's spread")
    for scoring_device in scoring_devices:
        from growboost.export import graph_bytes
        from growboost.serve import Predictor

        scores = Predictor(graph_bytes(estimator.model_), device=scoring_device).predict(x)
        if not np.allclose(scores, expected, atol=1e-3):
            raise ArithmeticError(f"the graph's scores on {scoring_device} are not the trainer's")
    return f"scored on {' and '.join(scoring_devices)}" if scoring_devices else ""
