import numpy as np
import pytest
from factories import make_model
from labelled import labelled_frame
from sklearn.linear_model import LogisticRegression

from growboost.export import export_onnx


@pytest.mark.parametrize("positive", [0, 1])
def test_the_stated_line_is_that_of_the_positive_class_s_log_odds(positive, tmp_path):
    model = make_model("binary", positive=positive)
    frame, scores = labelled_frame(model, 6000)
    kept = (frame["y"] == "yes").to_numpy() | (np.arange(6000) % 2 == 0)
    calibration = export_onnx(model, tmp_path / "model.onnx", calibrate=frame.filter(kept)).calibration
    log_odds = np.log(scores[kept, positive] / scores[kept, 1 - positive])
    peer = LogisticRegression(C=1e9).fit(log_odds[:, None], frame.filter(kept)["y"] == model.schema.classes[positive])
    assert calibration.intercept[positive] == pytest.approx(peer.intercept_[0], abs=0.02)
    assert f"intercept {calibration.intercept[positive]:.4g};" in str(calibration)
