"""Which periods earn credits, on the pure rules."""

from datetime import timedelta

import pytest

from duely.billing.allowances.standalone import NewAllowance, begin, checked_period
from duely.billing.effects import GrantCredits
from tests.support.catalogue import scenario
from tests.support.rules import PAID, declined, moment


def grants(story):
    granted = (effect for effect in story.effects if isinstance(effect, GrantCredits))
    return [(f"{grant.at:%m-%d}", grant.credits) for grant in granted]


def test_a_yearly_plan_grants_each_month_and_catches_up_after_an_outage():
    story = scenario("yearly-credits").until("2027-05-20").after_outage_until("2027-08-02")
    assert grants(story) == [(f"{month:02}-01", 50) for month in range(4, 9)]
    assert len(grants(story.command("cancel").until("2029-01-01"))) == 12


def test_nothing_is_granted_while_a_cycle_is_unpaid_or_the_subscription_paused():
    story = scenario("fifty-credits", PAID, declined("soft"), declined("soft")).until("2027-05-04")
    assert len(grants(story)) == 1
    story.until("2027-05-05").command("pause").until("2027-08-10").command("resume")
    assert grants(story) == [("04-01", 50), ("05-01", 50), ("08-10", 50)]


@pytest.mark.parametrize(("own", "expected"), [("fifty-credits", 100), ("ten", 0)])
def test_switching_plans_back_and_forth_gains_nothing(own, expected):
    story = scenario(own)
    for day in range(2, 30, 3):
        story.until(f"2027-04-{day:02}").command("change", plan="many-credits")
        story.command("change", plan=own, when="now")
    assert sum(credits for _, credits in grants(story.until("2027-05-01"))) == expected


def test_an_upgrade_in_the_last_minute_buys_no_credits_unless_it_is_renewed():
    def upgraded():
        story = scenario("ten").until(moment("2027-05-01") - timedelta(minutes=1))
        return story.command("change", plan="many-credits")

    assert grants(upgraded().command("change", plan="ten").until("2027-07-01")) == []
    assert grants(upgraded().until("2027-06-01")) == [("05-01", 500), ("06-01", 500)]


def test_an_upgrade_that_starts_a_period_of_its_own_is_granted_at_once():
    story = scenario("ten").until("2027-04-16").command("change", plan="yearly-credits")
    assert grants(story.until("2027-05-16")) == [("04-16", 50), ("05-16", 50)]


@pytest.mark.parametrize(
    ("every", "zone", "start", "until", "periods"),
    [
        ("month", "Pacific/Auckland", "2026-06-30T12:00Z", "2026-08-31T11:59Z", "2026-07 2026-08"),
        ("month", "UTC", "2027-01-31T09:00Z", "2027-03-01T00:00Z", "2027-01 2027-02 2027-03"),
        ("week", "UTC", "2026-12-27T23:00Z", "2027-01-04T00:00Z", "2026-W52 2026-W53 2027-W01"),
        # Santiago has no midnight on 6 September 2026.
        (
            "day",
            "America/Santiago",
            "2026-09-05T12:00Z",
            "2026-09-07T03:00Z",
            "2026-09-05 2026-09-06 2026-09-07",
        ),
    ],
)
def test_an_allowance_follows_the_calendar_of_its_zone(every, zone, start, until, periods):
    terms = NewAllowance(id="a", customer="ada", credits=1, every=every, timezone=zone)
    state = begin(terms, moment(start))
    assert [period for period, _ in state.take_owed(moment(until))] == periods.split()
    assert list(state.take_owed(moment(until))) == []


@pytest.mark.parametrize("name", ["2026-7", "2026-13", "20260715", "2026W30", "2027-W53", "July"])
def test_a_period_has_one_spelling(name):
    with pytest.raises(ValueError, match="such as 2026-07"):
        checked_period(name)
