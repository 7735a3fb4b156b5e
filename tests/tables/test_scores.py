import polars as pl
import pytest
from factories import frame_inputs, make_frame, make_model, reference_scores
from polars.testing import assert_frame_equal

from growboost.export import export_onnx
from growboost.tables.scores import score_frame


@pytest.mark.parametrize(
    "options",
    [{"quantiles": (0.1, 0.9)}, {"task": "binary", "classes": (False, True)}, {"task": "multiclass"}],
    ids=["quantiles", "booleans", "text"],
)
def test_scores_alone_give_the_table_that_predict_writes(options, cli, tmp_path):
    model = make_model(**options)
    frame = make_frame(model.schema, 50)
    frame.write_parquet(tmp_path / "rows.parquet")
    export_onnx(model, tmp_path / "model.onnx")
    cli("predict", tmp_path / "model.onnx", tmp_path / "rows.parquet", "-o", tmp_path / "scores.parquet")
    scores = reference_scores(model, *frame_inputs(frame, model.schema))
    assert_frame_equal(score_frame(model.schema, scores), pl.read_parquet(tmp_path / "scores.parquet"), abs_tol=1e-5)
