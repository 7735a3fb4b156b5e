"""The GrowNet paper's ablations, sweeps and deep networks, from `preset="paper"`, on small cuts of its three tables.

Each cell is the mean over the seeds of the paper's own test metric: AUC, RMSE or NDCG@10.
"""

import statistics
from typing import Any

import suite
from sklearn.metrics import roc_auc_score
from suite import SuiteTable

# Each table's metric, and its settings in the paper.
TABLES = {
    "higgs_18k": ("AUC", {"d_hidden": 16}),
    "year_msd_12f": ("RMSE", {"d_hidden": 32}),
    "mslr_web_10k_rows": ("NDCG@10", {"d_hidden": 64, "loss": "pairwise"}),
}
VARIANTS: dict[str, dict[str, Any]] = {
    "The whole method": {},
    "First-order growth": {"second_order": False},
    "A constant boost rate of 0.1": {"learn_boost_rates": False, "boost_rate": 0.1},
    "No stacking": {"stacking": False},
    "No correction": {"correct_every": 0},
    "Correction every fifth stage": {"correct_every": 5},
    "10% of the rows a stage": {"subsample": 0.1},
    "1% of the rows a stage": {"subsample": 0.01},
    **{f"{depth} hidden layer{'s' * (depth > 1)}": {"n_layers": depth} for depth in (1, 3, 4)},
    **{f"{width} units": {"d_hidden": width} for width in (2, 4, 8, 16, 32, 64, 128, 256)},
    **{f"One network of {depth} layers": {"max_learners": 1, "n_layers": depth} for depth in (5, 10, 20, 30)},
}


def measure(table: SuiteTable, parameters: dict[str, Any]) -> float:
    test = table.part("test")
    scores = table.scores(table.fit(preset="paper", **parameters), test.x)
    if table.task == "binary":
        return roc_auc_score(test.y, scores[:, 1])
    return 1 - table.error(test, scores) if table.task == "ranking" else table.error(test, scores)


def main() -> None:
    parser = suite.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    arguments = parser.parse_args()
    tables, known = suite.load_tables(arguments.data), {}

    def cell(name: str, variant: dict[str, Any]) -> str:
        parameters = TABLES[name][1] | variant
        key = name, frozenset(parameters.items())
        if key not in known:
            seeds = range(arguments.seeds)
            known[key] = statistics.fmean(measure(tables[name], parameters | {"random_state": seed}) for seed in seeds)
        return f"{known[key]:#.4g}"

    header = ["Variant", *(f"{name}, {TABLES[name][0]}" for name in arguments.tables)]
    rows = ([title, *(cell(name, variant) for name in arguments.tables)] for title, variant in VARIANTS.items())
    suite.print_table(header, rows)


if __name__ == "__main__":
    main()
