"""`class_weight` against the sample weights that scikit-learn makes of it."""

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from growboost.models import InputError
from growboost.train import RGFClassifier

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = np.array(["low", "middle", "high"])[np.digitize(X[:, 0] + RNG.normal(size=300), [0.5, 1.8])]
FOREST = {"l2": 0.1, "max_leaf": 20}


@pytest.mark.parametrize("class_weight", ["balanced", {"high": 5}, {"low": 1, "middle": 2, "high": 3, "absent": 4}])
def test_class_weights_are_sample_weights(class_weight):
    fitted = RGFClassifier(**FOREST, class_weight=class_weight).fit(X, Y)
    by_rows = RGFClassifier(**FOREST).fit(X, Y, compute_sample_weight(class_weight, Y))
    np.testing.assert_allclose(fitted.predict_proba(X), by_rows.predict_proba(X), atol=1e-9)
    assert fitted.model_.schema.weight is None


def test_balanced_counts_sample_weights_and_no_row_without_a_label():
    weight, y = RNG.random(300) + 3 * (Y == "high"), np.where(np.arange(300) < 30, None, Y)
    constant = RGFClassifier(l2=0.1, max_leaf="auto", min_samples_leaf=500, class_weight="balanced")
    constant.fit(X, y, weight, X_val=X, y_val=y, sample_weight_val=weight)
    assert constant.model_.training.baseline == pytest.approx([1 / 3] * 3)
    assert constant.model_.training.validation["metrics"]["accuracy"]["value"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("class_weight", ["even", {"low": -1}, {"low": "2"}, {"hihg": 2}, [1, 2, 3]])
def test_a_wrong_class_weight_is_refused(class_weight):
    with pytest.raises(InputError, match="class_weight"):
        RGFClassifier(**FOREST, class_weight=class_weight).fit(X, Y)
