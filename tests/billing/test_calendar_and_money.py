from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from duely.billing.calendar import Anchor, Interval, due_at, local
from duely.billing.money import Money, decimals, rounded, to_major, to_minor
from tests.support.rules import Scenario, moment

zones = st.sampled_from(
    ["UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"]
)
intervals = st.builds(
    Interval, count=st.integers(1, 12), unit=st.sampled_from(["day", "week", "month", "year"])
)
instants = st.integers(0, 40 * 365 * 96).map(
    lambda quarter_hours: datetime(2000, 1, 1, tzinfo=UTC) + timedelta(minutes=15 * quarter_hours)
)
currencies = st.sampled_from(["EUR", "JPY", "KWD", "ISK", "HUF"])


def dates(start, interval, zone="UTC", count=4):
    anchor, every = Anchor(at=moment(start), cycle=1), Interval.model_validate(interval)
    return [local(due_at(anchor, every, zone, n), zone) for n in range(1, count + 1)]


def test_monthly_from_31_january_2024_returns_to_the_31st():
    days = [f"{at:%m-%d}" for at in dates("2024-01-31", "1 month")]
    assert days == ["01-31", "02-29", "03-31", "04-30"]


def test_yearly_from_a_leap_day_returns_to_it():
    days = [f"{at:%m-%d}" for at in dates("2024-02-29", "1 year", count=5)]
    assert days == ["02-29", "02-28", "02-28", "02-28", "02-29"]


@pytest.mark.parametrize(
    ("start", "times"),
    [
        ("2027-03-27T02:30:00+01:00", ["27 02:30", "28 03:30", "29 02:30"]),
        ("2027-10-30T02:30:00+02:00", ["30 02:30", "31 02:30", "01 02:30"]),
    ],
)
def test_a_clock_change_neither_skips_nor_repeats_a_cycle(start, times):
    assert [f"{at:%d %H:%M}" for at in dates(start, "1 day", "Europe/Berlin", 3)] == times


@given(instants, intervals, zones)
def test_due_dates_rise_by_about_one_interval_at_the_anchors_time_of_day(start, interval, zone):
    anchor = Anchor(at=start, cycle=1)
    due = [due_at(anchor, interval, zone, cycle) for cycle in range(1, 14)]
    for earlier, later in pairwise(due):
        assert abs((later - earlier) / timedelta(days=1) - interval.mean_days) < 3.5
        assert later - earlier >= timedelta(hours=22)
    for at in due:
        if local(at, zone).time() != local(start, zone).time():
            # Only a clock change that skipped that time may move it.
            assert local(at - timedelta(hours=3), zone).utcoffset() != local(at, zone).utcoffset()


@given(st.integers(-(10**14), 10**14), currencies)
def test_amounts_survive_the_trip_through_major_units(minor, currency):
    major = to_major(minor, currency)
    assert to_minor(major, currency) == minor
    assert -major.as_tuple().exponent == decimals(currency)


@given(st.fractions(-(10**9), 10**9))
def test_rounding_is_to_the_nearest_and_the_same_either_side_of_zero(exact):
    assert abs(rounded(exact) - exact) <= Fraction(1, 2)
    assert rounded(-exact) == -rounded(exact)


def test_a_half_rounds_away_from_zero():
    assert [rounded(Fraction(n, 2)) for n in (1, 3, 5, -1, -5)] == [1, 2, 3, -1, -3]


def test_decimals_follow_iso_4217():
    shown = [str(Money(minor=1234, currency=code)) for code in ("JPY", "HUF", "KWD", "IQD")]
    assert shown == ["1234 JPY", "12.34 HUF", "1.234 KWD", "1.234 IQD"]
    with pytest.raises(ValueError, match="0 decimal places"):
        to_minor(Decimal("80.5"), "JPY")


def test_302_at_20_percent_is_taxed_60_40():
    scenario = Scenario(lines=[{"name": "Box", "unit_price": "302.00", "tax_rate": "20"}])
    assert (scenario.orders[0].bill.tax, scenario.amounts_paid) == (6040, [36240])
