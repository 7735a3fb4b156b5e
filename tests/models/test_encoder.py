from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from growboost.models import Link
from growboost.models.encoder import DAY_OF_WEEK, DAY_OF_YEAR, TIME_OF_DAY


@given(st.datetimes(datetime(1902, 1, 1), datetime(2098, 1, 1)))
def test_cycles_follow_the_calendar(moment):
    seconds = np.array([moment.replace(tzinfo=UTC, microsecond=0).timestamp()])
    assert TIME_OF_DAY(seconds) == 3600 * moment.hour + 60 * moment.minute + moment.second
    assert DAY_OF_WEEK(seconds) == (moment.weekday() - 3) % 7  # 1970 began on a Thursday.
    drift = (DAY_OF_YEAR(seconds) - (moment.timetuple().tm_yday - 1) + 100) % 365.2425 - 100
    assert abs(drift) < 2


def test_links_match_scipy_even_far_out():
    raw = np.array([[-800.0, 0.5, 2.0], [800.0, -3.0, 0.0]])
    sigmoids = special.expit(raw)
    assert Link("softmax")(raw) == pytest.approx(special.softmax(raw, axis=1))
    assert Link("one_vs_rest")(raw) == pytest.approx(sigmoids / sigmoids.sum(1, keepdims=True))
    assert Link("logistic")(raw[:, 1:2]) == pytest.approx(np.c_[1 - sigmoids[:, 1], sigmoids[:, 1]])
    assert Link("sigmoid", (2.0,), (1.0,))(raw) == pytest.approx(2 * sigmoids + 1)
