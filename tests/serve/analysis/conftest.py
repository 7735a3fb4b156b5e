import json

import pytest

from growboost.export import export_onnx


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(model, frame, *options, fails=False, **export):
        export_onnx(model, tmp_path / "model.onnx", **export)
        frame.write_parquet(tmp_path / "rows.parquet")
        outcome = cli("evaluate", tmp_path / "model.onnx", tmp_path / "rows.parquet", *options, fails=fails)
        return json.loads(outcome.out, parse_constant=pytest.fail) if "--json" in options else outcome

    return run
