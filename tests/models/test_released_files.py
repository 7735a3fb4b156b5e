"""Model files as each release wrote them, with that release's scores. Never write these again: add a folder."""

from pathlib import Path

import numpy as np
import pytest

from growboost.export import graph_bytes
from growboost.models import load_model
from growboost.models.file import FORMAT_VERSION
from growboost.serve import Predictor
from growboost.tables import conform, open_table, to_inputs
from growboost.train.ensemble.scoring import score


@pytest.mark.parametrize("kind", ["grownet", "rgf", "blend"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_file_loads_and_scores_the_same(version, kind):
    folder = Path(__file__).parent / f"version_{version}"
    model, expected = load_model(folder / f"{kind}.growboost"), np.loadtxt(folder / f"{kind}.txt", ndmin=2)
    schema = model.schema
    rows = open_table(folder / "rows.csv", schema=schema).read()
    by_trainer = score(model, schema, conform(rows, schema.columns))
    by_graph = Predictor(graph_bytes(model), threads=1).scores(*to_inputs(rows, schema))
    assert np.abs([by_trainer - expected, by_graph - expected]).max() <= 1e-5 * model.training.spread[0]
