"""Exporting from scikit-learn's searches and pipelines."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from growboost.export import export_onnx
from growboost.models import InputError
from growboost.serve import Predictor
from growboost.train import RGFRegressor

X = np.random.default_rng(0).random((100, 2))
Y = X.sum(axis=1)


def ours():
    return RGFRegressor(l2=0.1, max_leaf=20)


def idle_steps():
    return Pipeline([("first", "passthrough"), ("second", None), ("model", Pipeline([("inner", ours())]))])


@pytest.mark.parametrize(
    "holder",
    [idle_steps(), GridSearchCV(ours(), {"l2": [9.0, 0.1]}), GridSearchCV(idle_steps(), {"model__inner__l2": [1.0]})],
)
def test_the_graph_scores_as_its_holder_does(holder, tmp_path):
    export_onnx(holder.fit(X, Y), tmp_path / "m.onnx")
    np.testing.assert_allclose(Predictor(tmp_path / "m.onnx").predict(X), holder.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("holder", "words"),
    [
        (Pipeline([("scale", StandardScaler()), ("model", ours())]), r"'scale' \(StandardScaler\)"),
        (GridSearchCV(idle_steps(), {"second": [StandardScaler()]}), r"'second' \(StandardScaler\)"),
        (GridSearchCV(ours(), {"l2": [0.1]}, refit=False), "refit=True"),
        (Pipeline([("model", Ridge())]), "Ridge"),
    ],
)
def test_what_the_graph_would_lack_is_refused_by_name(holder, words, tmp_path):
    with pytest.raises(InputError, match=words):
        export_onnx(holder.fit(X, Y), tmp_path / "m.onnx")
