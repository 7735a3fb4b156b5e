"""A Predictor in a forked process, whose parent has started polars' threads."""

import contextlib
import multiprocessing

import numpy as np
import psutil
import pytest
from factories import make_frame, make_model
from servers import PATIENCE

from growboost.export import graph_bytes
from growboost.models import InputError
from growboost.serve import Predictor


def in_a_fork(function):
    """The child is a daemon, as a pool's workers are, and multiprocessing lets a daemon start no process."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()), daemon=True)
    child.start()
    theirs.close()
    try:
        assert ours.poll(PATIENCE), "the child hangs"
        return ours.recv()
    finally:
        child.kill()
        child.join()


@pytest.fixture(scope="module")
def predictor():
    return Predictor(graph_bytes(make_model("binary", n_dates=1)), device="cpu")


def test_a_child_scores_explains_and_refuses_as_its_parent_does(predictor):
    other = Predictor(graph_bytes(make_model("binary", n_dates=1, seed=1)), device="cpu")
    frame = make_frame(predictor.schema, 600)
    table, lazy = frame.to_pandas(), frame.lazy()
    forms = [frame, table, table.astype({"when0": str}), frame.to_dicts(), frame.to_dict(), frame.row(0, named=True)]

    def work():
        with pytest.raises(InputError, match="'x1'"):
            predictor.predict(table.assign(x1="12 apples"))
        scores = [model.predict_proba(data) for data in forms for model in (predictor, other)]
        return scores, predictor.explain(table[:3], 2, adverse=True).rows()

    def work_in_child():
        with pytest.raises(InputError, match="collect it before the fork"):
            predictor.predict(lazy)
        return work(), [process.pid for process in psutil.Process().children()]

    expected = work()
    actual, started = in_a_fork(work_in_child)
    np.testing.assert_equal(actual, expected)
    assert len(started) == 1
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(started[0]).wait(PATIENCE)


def test_plain_records_need_no_other_process(predictor):
    rows = make_frame(predictor.schema, 50).to_dicts()
    scores, started = in_a_fork(lambda: (predictor.predict_proba(rows), psutil.Process().children()))
    np.testing.assert_array_equal(scores, predictor.predict_proba(rows))
    assert not started
