import math
from datetime import timedelta

import pytest

from rollout_watch.base.duration import format_duration, parse_duration
from rollout_watch.base.errors import InputError


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *[
            ("0", 0),
            ("90s", 90),
            ("1m30s", 90),
            (".5s", 0.5),
            ("1.5h", 5400),
            ("+250ms", 0.25),
            ("1m5ms", 60.005),
        ],
        *[(3, 3), (0.5, 0.5), (timedelta(minutes=2), 120), ("none", None), (None, None), (math.inf, None)],
    ],
)
def test_durations(value, seconds):
    assert parse_duration(value, name="timeout", allow_none=True) == seconds


@pytest.mark.parametrize(
    "value",
    ["", "s", "1d", "1m30", "1 s", "1e3s", "-1s", "9" * 400 + "h", -1, 10**400, math.nan, True, "none", None],
)
def test_refusals_name_the_option(value):
    with pytest.raises(InputError, match="--stable-for"):
        parse_duration(value, name="--stable-for", allow_none=False)


def test_a_missing_unit_is_pointed_out():
    with pytest.raises(InputError, match="as in 300s"):
        parse_duration("300", name="--timeout", allow_none=True)


def test_formatting():
    texts = [format_duration(seconds) for seconds in (0, 0.004, 0.51, 9.96, 59.7, 90, 7200, 3661)]
    assert texts == ["0s", "4ms", "0.5s", "10s", "1m", "1m30s", "2h", "1h1m1s"]
