"""Write a made-up table for a how-to page, as NAME.csv to train on and NAME_test.csv to judge on.

python examples/made_up.py loans|policies|reviews|searches
"""

import sys

import numpy as np
import polars as pl
from numpy.random import Generator

N_ROWS = 4_000
N_RESULTS = 10  # For each search.


def loans(rng: Generator) -> pl.DataFrame:
    """`old_probability` stands for the model in use, which knows nothing of late payments."""
    income, debt_ratio = rng.lognormal(10.5, 0.5, N_ROWS).round(-2), rng.beta(2, 5, N_ROWS).round(3)
    late_payments, purpose = rng.poisson(0.5, N_ROWS), rng.choice(["car", "home", "business"], N_ROWS)
    known = -3 + 4 * debt_ratio - np.log(income / 36_000) + 0.5 * (purpose == "business")
    has_defaulted = rng.logistic(size=N_ROWS) < known + 0.9 * late_payments - 0.6
    return pl.DataFrame(
        {
            "customer": rng.integers(N_ROWS, size=N_ROWS),
            "income": np.where(rng.random(N_ROWS) < 0.05, np.nan, income),
            "debt_ratio": debt_ratio,
            "late_payments": late_payments,
            "purpose": purpose,
            "region": rng.choice(["north", "south", "coast"], N_ROWS),
            "old_probability": (1 / (1 + np.exp(-known))).round(4),
            "outcome": np.where(has_defaulted, "default", "repaid"),
        }
    ).fill_nan(None)


def policies(rng: Generator) -> pl.DataFrame:
    age, power, area = (
        rng.integers(18, 85, N_ROWS),
        rng.integers(40, 220, N_ROWS),
        rng.choice(["town", "country"], N_ROWS),
    )
    years = rng.uniform(0.1, 1, N_ROWS).round(2)
    claims = rng.poisson(years * (0.1 + 12 / age) * power / 120 * np.where(area == "town", 1.4, 1))
    cost = rng.gamma(2 * claims, 300 + 3 * power).round(2)
    return pl.DataFrame({"age": age, "power": power, "area": area, "years": years, "claims": claims, "cost": cost})


def reviews(rng: Generator) -> pl.DataFrame:
    things = ["the strap", "the battery", "the screen", "delivery", "the box"]
    verdicts = {"was great": -1.0, "was fine": -0.3, "was not great": 0.7, "was awful": 1.5, "arrived broken": 2.5}
    said = rng.choice(list(verdicts), (N_ROWS, 3))
    texts = [" ".join(f"{rng.choice(things)} {verdict}.".capitalize() for verdict in row) for row in said]
    anger, price = np.vectorize(verdicts.get)(said).sum(axis=1), rng.gamma(3, 20, N_ROWS).round(2)
    return pl.DataFrame(
        {"review": texts, "price": price, "returned": rng.logistic(size=N_ROWS) < anger + price / 60 - 5}
    )


def searches(rng: Generator) -> pl.DataFrame:
    match, clicks, days_old = rng.random(N_ROWS).round(3), rng.poisson(20, N_ROWS), rng.integers(400, size=N_ROWS)
    merit = 3 * match + clicks / 10 - days_old / 300 + rng.normal(0, 0.5, N_ROWS)
    return pl.DataFrame(
        {
            "search": np.arange(N_ROWS) // N_RESULTS,
            "item": np.arange(N_ROWS),
            "match": match,
            "clicks": clicks,
            "days_old": days_old,
            "grade": np.digitize(merit, [3, 3.8, 4.5]),
        }
    )


TABLES = {make.__name__: make for make in (loans, policies, reviews, searches)}


def main(name: str) -> None:
    rng = np.random.default_rng(0)
    for path in (f"{name}.csv", f"{name}_test.csv"):
        TABLES[name](rng).write_csv(path)


if __name__ == "__main__":
    main(sys.argv[1])
