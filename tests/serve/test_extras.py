"""A missing extra is named. With the extras installed, the tests are in tests/hosts/platforms."""

import importlib
import sys

import pytest
from factories import make_model

from growboost.models import save_model


def test_spark(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.delitem(sys.modules, "growboost.serve.spark", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"install the extra growboost\[spark\]"):
        importlib.import_module("growboost.serve.spark")


def test_mlflow(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    monkeypatch.chdir(tmp_path)
    save_model(make_model(), "m.growboost")
    assert "growboost[mlflow]" in cli("export", "m.growboost", "-o", "m.onnx", "--mlflow", "out", fails=True).err
    assert [path.name for path in tmp_path.iterdir()] == ["m.growboost"]
