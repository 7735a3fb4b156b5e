"""Take a table through `train` and `export`, then score rows on every path and require that the paths agree."""

import asyncio
import json
import math

import numpy as np
import onnxruntime
import polars as pl

from growboost.models import load_model
from growboost.serve import Predictor
from growboost.serve.http.app import create_app
from growboost.tables import as_table, conform
from growboost.train.ensemble.scoring import score

QUICK = {
    "grownet": (
        "--model",
        "grownet",
        "--set=n_stages=2",
        "--set=correct_epochs=5",
        "--set=d_hidden=16",
        "--device",
        "cpu",
    ),
    "rgf": ("--model", "rgf", "--preset", "fast", "--set", "n_jobs=1"),
}


class Shipped:
    """`said` is what `train` printed. The target is `y`."""

    def __init__(self, cli, folder, table, *options):
        self.cli, self.folder = cli, folder
        self.path, self.graph = folder / "model.growboost", folder / "model.onnx"
        table.write_csv(folder / "train.csv")
        self.said = cli("train", folder / "train.csv", "--target", "y", "-o", self.path, *options).err
        cli("export", self.path, "-o", self.graph)
        self.model = load_model(self.path)
        self.schema = self.model.schema

    def scores(self, rows):
        """Return the trainer's (n_rows, n_scores) scores, having checked the other paths against them."""
        expected = score(self.model, self.schema, conform(as_table(rows).read(), self.schema.columns))
        assert np.isfinite(expected).all()
        for path in (self.by_onnxruntime, self.by_predict, self.by_server):
            labels, scores = path(rows)
            assert (np.abs(scores - expected) <= 1e-5 * np.array(self.model.training.spread)).all(), path.__name__
            if classes := self.schema.classes:
                # Where two classes tie within the tolerance, either label is right.
                chosen = expected[np.arange(len(rows)), [classes.index(label) for label in labels]]
                assert (chosen >= expected.max(axis=1) - 2e-5).all(), path.__name__
        return expected

    def labels(self, rows):
        self.scores(rows)
        return self.by_predict(rows)[0]

    def by_onnxruntime(self, rows):
        """As a service would, with nothing of ours but the file."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.graph, options)
        metadata = json.loads(session.get_modelmeta().custom_metadata_map["growboost"])
        inputs = {}
        if names := metadata["numeric"]:
            seconds = rows.select(names).with_columns(pl.selectors.temporal().dt.epoch("s"))
            inputs["numeric"] = seconds.cast(pl.Float64).to_numpy()
        if names := metadata["categorical"]:
            inputs["categorical"] = rows.select(names).cast(pl.String).fill_null("").to_numpy()
        prediction, *probabilities = session.run(None, inputs)
        return prediction[:, 0].tolist(), probabilities[0] if probabilities else prediction

    def by_predict(self, rows):
        rows.with_columns(filler=0).write_csv(self.folder / "new.csv")  # A row of gaps alone would be a blank line.
        self.cli("predict", self.graph, self.folder / "new.csv", "-o", self.folder / "scores.parquet")
        return self._split(pl.read_parquet(self.folder / "scores.parquet"))

    def by_server(self, rows):
        records = [{name: _as_json(value) for name, value in row.items()} for row in rows.to_dicts()]
        return self._split(pl.DataFrame(_post(create_app(Predictor(self.graph, threads=1), "model"), records)))

    def _split(self, answers):
        if not self.schema.classes:
            return None, answers.select(self.schema.outputs).to_numpy()
        return answers["prediction"].to_list(), answers.drop("prediction").to_numpy()


def _as_json(value):
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


def _post(app, content):
    """Call the ASGI application directly, with no socket."""
    body, sent = json.dumps(content).encode(), []
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), (b"host", b"localhost")]

    async def receive():
        return {"type": "http.request", "body": body, "more_body": False}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b"", "headers": headers}
    asyncio.run(app(scope, receive, send))
    assert sent[0]["status"] == 200, sent
    return json.loads(sent[1]["body"])
