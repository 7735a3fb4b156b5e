"""How often the 95% intervals hold the true value, on seeded synthetic data, and what they cost on a large table.

A metric's true value is taken as its value on a population of a million rows. Each draw is a fresh small table.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import suite

from growboost.metrics import figures
from growboost.metrics.comparison import compare
from growboost.metrics.outcomes import Outcomes
from growboost.models.link import LINKS, softmax

POPULATION_ROWS = 1_000_000
QUERY_ROWS = 20
COVERAGE_TARGET = (0.90, 0.99)

Maker = Callable[[np.random.Generator, int], dict[str, Any]]


def regression(random: np.random.Generator, n_rows: int, weighted: bool = False) -> dict[str, Any]:
    mean = random.normal(size=n_rows)
    weight = random.exponential(size=n_rows) if weighted else None
    return {"task": "regression", "y": mean + random.laplace(size=n_rows) / 2, "scores": mean, "weight": weight}


def quantiles(random: np.random.Generator, n_rows: int) -> dict[str, Any]:
    scale = random.uniform(1, 3, (n_rows, 1))
    y = scale * random.normal(size=(n_rows, 1))
    return {"task": "regression", "y": y, "scores": scale * [-1.2, 1.2], "quantiles": (0.1, 0.9)}


def classes(random: np.random.Generator, n_rows: int, n_classes: int = 2, tilt: float = 0.0) -> dict[str, Any]:
    logits = 1.5 * random.normal(size=(n_rows, n_classes))
    logits[:, 0] += tilt
    y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    return {"task": "binary" if n_classes == 2 else "multiclass", "y": y, "scores": softmax(logits)}


def amounts(random: np.random.Generator, n_rows: int) -> dict[str, Any]:
    exposure = random.uniform(0.1, 1, n_rows)
    mean = exposure * np.exp(random.normal(-1, 0.7, n_rows))
    return {"task": "regression", "y": random.poisson(mean), "scores": mean, "exposure": exposure, "power": 1}


def ranking(random: np.random.Generator, n_rows: int) -> dict[str, Any]:
    """Queries differ in how hard they are, so resampling rows in place of queries would give too narrow intervals."""
    group, merit = np.arange(n_rows) // QUERY_ROWS, random.normal(size=n_rows)
    noise = random.exponential(size=group[-1] + 1)[group] * random.normal(size=n_rows)
    return {"task": "ranking", "y": merit.round().clip(0, 4), "scores": merit + noise, "group": group}


CASES: dict[str, tuple[Maker, int]] = {
    "regression": (regression, 1000),
    "weighted regression": (partial(regression, weighted=True), 1000),
    "counts with exposure": (amounts, 2000),
    "quantiles": (quantiles, 1000),
    "two classes": (classes, 200),
    "5% positives": (partial(classes, tilt=4.6), 2000),
    "ten classes": (partial(classes, n_classes=10), 1000),
    "26 classes": (partial(classes, n_classes=26), 1000),
    "ranking": (ranking, 30 * QUERY_ROWS),
}


def coverage(make: Maker, n_rows: int, n_draws: int, population_rows: int = POPULATION_ROWS) -> dict[str, float]:
    random = np.random.default_rng(0)
    truths = figures(**make(random, population_rows))["metrics"]
    draws = [figures(**make(random, n_rows))["metrics"] for _ in range(n_draws)]
    return {
        name: float(np.mean([draw[name]["low"] <= truth["value"] <= draw[name]["high"] for draw in draws]))
        for name, truth in truths.items()
    }


def coverage_rows(n_draws: int) -> Iterator[list[Any]]:
    low, high = COVERAGE_TARGET
    for name, (make, n_rows) in CASES.items():
        shares = coverage(make, n_rows, n_draws)
        each = ", ".join(f"{metric} {share:.1%}" for metric, share in shares.items())
        yield [name, f"{n_rows:,}", each, "yes" if all(low <= share <= high for share in shares.values()) else "NO"]


def false_alarms(task: str, n_rows: int, n_draws: int, *, shift: float = 0.0, rows_an_entity: int = 1) -> float:
    """How often one of two models is called better, where each sees the truth through noise of the same size."""
    random, n_called = np.random.default_rng(0), 0
    entity = np.arange(n_rows) // rows_an_entity
    for _ in range(n_draws):
        truth = shift + random.normal(size=n_rows)[entity]
        seen = truth + random.normal(size=(2, n_rows))[:, entity] / 2
        if task == "binary":
            y, scores = truth + random.logistic(size=n_rows) > 0, [LINKS["logistic"](own[:, None]) for own in seen]
        else:
            y, scores = truth + random.normal(size=n_rows), list(seen[:, :, None])
        result = compare(Outcomes.of(task, y, entity=entity), scores[0], None, scores[1], None)
        n_called += result["comparison"]["verdict"] != "unclear"
    return n_called / n_draws


def false_alarm_rows(n_draws: int) -> Iterator[list[Any]]:
    yield ["regression", "500", f"{false_alarms('regression', 500, n_draws):.1%}"]
    yield ["two classes", "500", f"{false_alarms('binary', 500, n_draws):.1%}"]
    yield ["1% positives", "5,000", f"{false_alarms('binary', 5000, n_draws, shift=-5.1):.1%}"]
    yield ["10 rows an entity", "1,000", f"{false_alarms('binary', 1000, n_draws, rows_an_entity=10):.1%}"]


def cost_rows() -> Iterator[list[Any]]:
    from sklearn.metrics import roc_auc_score

    data = classes(np.random.default_rng(0), POPULATION_ROWS)
    _, ours = suite.timed(lambda: figures(**data))
    _, theirs = suite.timed(lambda: roc_auc_score(data["y"], data["scores"][:, 1]))
    yield [f"two classes, {POPULATION_ROWS:,} rows", ours, theirs, ours / theirs]


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--draws", type=int, default=200)
    n_draws = parser.parse_args().draws
    suite.print_table(["Data", "Rows", f"Coverage in {n_draws} draws", "All within 90% to 99%"], coverage_rows(n_draws))
    suite.print_table(["Two equally good models", "Rows", "One is called better"], false_alarm_rows(n_draws))
    suite.print_table(["Data", "Every figure and interval (s)", "One scikit-learn AUC (s)", "Ratio"], cost_rows())


if __name__ == "__main__":
    main()
