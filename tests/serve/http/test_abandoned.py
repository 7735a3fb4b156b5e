"""No work is done for a client that has gone."""

import itertools
import threading
import time

import pytest
from factories import make_model
from servers import PATIENCE, serving, to_json

from growboost.export import graph_bytes
from growboost.serve import Predictor

ROW = {"x0": 0.5, "x1": 1.0, "x2": 2.0, "c0": "a", "c1": "a"}


class HeldPredictor(Predictor):
    """Holds the server's one thread in the method named `held`, until the test releases it. Counts those calls."""

    def __init__(self, held):
        super().__init__(graph_bytes(make_model()), threads=1)
        self.entered, self.released, self.n_calls = threading.Event(), threading.Event(), 0
        method = getattr(self, held)

        def hold(*rows):
            self.n_calls += 1
            self.entered.set()
            self.released.wait(PATIENCE)
            return method(*rows)

        setattr(self, held, hold)


def wait_until_abandoned(server, n_requests):
    for attempt in itertools.count():
        if server.metrics().get(("growboost_request_seconds_count", "predict", "499")) == n_requests:
            return
        assert attempt < 1000
        time.sleep(0.01)


@pytest.mark.parametrize(("path", "held", "n_calls"), [("/predict", "run", 2), ("/predict?explain=2", "scores", 1)])
def test_waiting_requests_are_dropped_and_a_running_one_stops(path, held, n_calls):
    predictor = HeldPredictor(held)
    with serving(predictor) as server:
        for _ in range(4):
            with server.connect() as connection:
                connection.request("POST", path, to_json([ROW] * 100))
                assert predictor.entered.wait(PATIENCE)
        wait_until_abandoned(server, 4)
        predictor.released.set()
        assert len(server.post("/predict", [ROW] * 17).json) == 17
        assert server.metrics()["growboost_rows_total",] == 100 + 17
    assert predictor.n_calls == n_calls
