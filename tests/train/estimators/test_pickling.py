"""Pickled estimators, today's and the first release's.

That release wrote `version_1/` from the made-up `rows.csv`, with its scores of the first six rows. Never rewrite it.
"""

import dataclasses
import json
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier

from growboost import train
from growboost.export import export_onnx
from growboost.models import InputError, Training
from growboost.serve import Predictor

FOLDER = Path(__file__).parent / "version_1"
RELEASED = json.loads((FOLDER / "scores.json").read_text(encoding="utf-8"))
TABLE = pl.read_csv(FOLDER / "rows.csv")
X = TABLE.select("size", "city", "day")


def scores(model, name):
    return (model.predict_proba if "Classifier" in name else model.predict)(X[:6])


def released(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_pickle_scores_exports_and_fits_again(name, tmp_path):
    expected = RELEASED[name]
    for old in (released(name), joblib.load(FOLDER / f"{name}.joblib")):
        assert type(old) is getattr(train, name) and list(old.feature_names_in_) == X.columns
        np.testing.assert_allclose(scores(old, name), expected["estimator"], atol=1e-6)
        np.testing.assert_array_equal(scores(pickle.loads(pickle.dumps(old)), name), scores(old, name))
    size, city, day = old.feature_importances_
    assert size > max(city, day) and size + city + day == pytest.approx(1)
    if is_classifier(old):
        assert old.predict(X[:6]).tolist() == expected["predictions"]
    export_onnx(old, tmp_path / "m.onnx")
    np.testing.assert_allclose(scores(Predictor(tmp_path / "m.onnx"), name), expected["graph"], atol=1e-5)

    y, query = TABLE[expected["target"]], {"group": TABLE["query"]} if "Ranker" in name else {}
    np.testing.assert_array_equal(scores(clone(old).fit(X, y, **query), name), scores(old.fit(X, y, **query), name))


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_graph_scores_as_it_did(name):
    predictor = Predictor(FOLDER / f"{name}.onnx")
    np.testing.assert_allclose(scores(predictor, name), RELEASED[name]["graph"], atol=1e-6)
    if "Classifier" in name:
        assert predictor.predict(X[:6]).tolist() == RELEASED[name]["predictions"]


def test_a_released_pickle_opens_where_nothing_was_imported():
    code = """
import joblib, sys
for path in sys.argv[1:]:
    print(type(joblib.load(path)).__name__)
    for name in [name for name in sys.modules if name.startswith("growboost")]:
        del sys.modules[name]
"""
    names = ["RGFClassifier", "GrowNetRanker", "BlendRegressor"]  # One for each module that the pickles name.
    paths = [FOLDER / f"{name}.joblib" for name in names]
    done = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True)
    assert done.stdout.split() == names, done.stderr


def test_a_released_pickle_gains_the_fields_that_it_lacks():
    state = dict(vars(released("RGFRegressor")))
    del vars(state["model_"].training)["validation"]  # It has a default factory, so the class holds no default.
    opened = train.RGFRegressor()
    opened.__setstate__(state)
    assert opened.model_.training.validation == {}
    assert set(vars(opened.model_.training)) == {field.name for field in dataclasses.fields(Training)}


def test_a_pickle_names_only_the_public_class():
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(released("BlendClassifier"))) if type(text) is str]
    assert [text for text in texts if text.startswith("growboost")] == ["growboost.train"]


def test_a_damaged_pickle_is_refused():
    fitted = released("RGFRegressor")
    data, leaves = pickle.dumps(fitted), fitted.model_.members[0].body.value.tobytes()
    with pytest.raises(InputError, match="damaged"):
        pickle.loads(data.replace(leaves, leaves[::-1]))
