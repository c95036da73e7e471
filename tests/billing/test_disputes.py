"""A dispute from its opening to its end. Its order keeps its period throughout."""

from datetime import timedelta

import pytest

from duely.billing.errors import Refused
from duely.billing.events import Reversed
from tests.billing.stories import (
    CONFIG,
    SOFT,
    booked,
    dispute,
    end_dispute,
    last_ticket,
    new_card,
    period,
    priced,
)
from tests.support.rules import PAID, Scenario, declined, moment

SETTLEMENTS = {
    "won": lambda scenario: end_dispute(scenario, "won"),
    "won_by_staffs_word": lambda scenario: scenario.command("dispute", cycle=1, outcome="won"),
    "marked_paid": lambda scenario: scenario.command("mark_paid"),
    "waived": lambda scenario: scenario.command("waive", cycle=1),
}


@pytest.fixture(params=SETTLEMENTS)
def settle(request):
    return SETTLEMENTS[request.param]


def test_a_year_disputed_on_1_july_and_settled_next_day_renews_on_1_march(settle):
    scenario = Scenario(lines=priced("1200"), interval="1 year").until("2027-07-01")
    assert dispute(scenario).status == "on_hold"

    settle(scenario.until("2027-07-02"))

    assert (scenario.status, scenario.next_day) == ("active", "2028-03-01")
    assert scenario.subscription.paid_through == moment("2028-03-01")
    assert scenario.until("2028-03-01").amounts_paid == [120000, 120000]


def test_april_costs_20_after_a_dispute_on_30_march_with_billing_on_the_1st(settle):
    scenario = dispute(Scenario(billing_day=1).until("2027-03-30"))
    settle(scenario.until("2027-03-31")).until("2027-04-01")
    assert (scenario.days_charged, scenario.amounts_paid) == (["03-01", "04-01"], [2000, 2000])


def test_a_period_that_starts_after_a_dispute_is_announced_and_charged_3_days_later(settle):
    scenario = settle(dispute(Scenario()).until("2027-04-20")).until("2027-05-20")
    [notice] = scenario.entries("renewal.after_dispute")
    assert (notice.at, notice.data["due_at"]) == (moment("2027-04-20"), moment("2027-04-23"))
    assert scenario.days_charged == ["03-01", "04-23", "05-20"]
    assert period(scenario.orders[1]) == "04-20 to 05-20"


def test_a_short_period_after_a_dispute_is_charged_half_way_through():
    scenario = dispute(Scenario(interval="2 days")).until("2027-03-10").command("mark_paid")
    assert scenario.until("2027-03-12").days_charged == ["03-01", "03-11", "03-12"]


def test_the_charge_after_a_dispute_is_announced_though_a_pause_ran_out_meanwhile():
    scenario = dispute(Scenario().command("pause", until="2027-04-10T09:00:00Z"))
    end_dispute(scenario.until("2027-04-20"), "won").until("2027-04-30")
    assert len(scenario.entries("renewal.after_dispute")) == 1
    assert scenario.days_charged == ["03-01", "04-23"]


def test_cancelling_on_the_notice_after_a_dispute_charges_nothing():
    scenario = end_dispute(dispute(Scenario()).until("2027-04-20"), "won").until("2027-04-21")
    scenario.command("cancel").until("2027-06-01")
    assert (scenario.status, scenario.amounts_paid) == ("cancelled", [2000])


def test_a_win_sends_no_second_receipt_and_a_refund_still_goes_through_the_gateway():
    scenario = end_dispute(dispute(Scenario()), "won").command("refund", cycle=1)
    assert (len(scenario.entries("cycle.paid")), len(scenario.orders)) == (1, 1)
    assert len(scenario.entries("refund.requested")) == 1
    assert (booked(scenario, "gateway"), booked(scenario, "disputed")) == (2000, 0)


def test_a_win_after_mark_paid_replaces_that_payment_with_an_alert():
    scenario = end_dispute(dispute(Scenario()).command("mark_paid"), "won")
    assert (booked(scenario, "gateway"), booked(scenario, "outside")) == (2000, 0)
    assert (scenario.alerts, scenario.subscription.owed) == (["dispute", "double_charge"], 0)


def test_a_win_after_a_waiver_reverses_the_write_off_and_its_tax():
    scenario = dispute(Scenario(lines=priced("20", tax_rate="20"))).command("waive", cycle=1)
    assert (booked(scenario, "written_off"), booked(scenario, "tax")) == (2000, 0)
    end_dispute(scenario, "won")
    assert (booked(scenario, "written_off"), booked(scenario, "tax")) == (0, -400)
    assert scenario.cycle_statuses == ["paid"]


def test_a_lost_dispute_stays_owed_and_is_never_charged_again():
    scenario = new_card(end_dispute(dispute(Scenario()), "lost")).until("2027-09-01")
    with pytest.raises(Refused, match="was disputed"):
        scenario.command("renew_now")
    assert (scenario.status, scenario.subscription.owed) == ("on_hold", 2000)
    assert len(scenario.charges) == 1


@pytest.mark.parametrize(
    ("outcomes", "status", "held"),
    [
        (["lost", "won"], "active", 2000),
        (["won", "lost"], "on_hold", 0),
        (["won"] * 2, "active", 2000),
    ],
)
def test_the_last_word_on_a_dispute_counts(outcomes, status, held):
    scenario = dispute(Scenario())
    for outcome in outcomes:
        end_dispute(scenario, outcome)
    assert (scenario.status, booked(scenario, "gateway")) == (status, held)
    assert scenario.subscription.owed == 2000 - held


def test_an_opening_that_is_reported_after_the_win_is_passed_over():
    scenario = dispute(end_dispute(Scenario(), "won"))
    assert (scenario.status, scenario.alerts, booked(scenario, "gateway")) == ("active", [], 2000)


def test_a_second_chargeback_after_a_win_holds_again():
    scenario = end_dispute(dispute(Scenario()), "won")
    scenario.happen(Reversed(ticket=last_ticket(scenario), bounce=None, dispute_id="dp_2"))
    assert (scenario.status, scenario.subscription.owed) == ("on_hold", 2000)


def test_staff_cannot_end_a_dispute_that_was_never_opened():
    with pytest.raises(Refused, match="no open dispute"):
        Scenario().command("dispute", cycle=1, outcome="lost")


@pytest.mark.parametrize(
    ("type", "fields"), [("dispute", {"outcome": "won"}), ("mark_paid", {}), ("waive", {})]
)
def test_a_declined_renewal_is_still_retried_once_an_older_dispute_is_settled(type, fields):
    scenario = dispute(Scenario(PAID, SOFT).until("2027-04-01"), 0).until("2027-04-03")
    scenario.command(type, cycle=1, **fields).until("2027-04-10")
    assert (scenario.status, scenario.amounts_paid) == ("active", [2000, 2000])


def won_on_3_april_with_april_declined(*answers):
    scenario = dispute(Scenario(PAID, *answers).until("2027-04-01"), 0)
    return end_dispute(scenario.until("2027-04-03"), "won", 0).until("2027-04-30")


def test_the_retry_that_a_dispute_held_back_heeds_the_issuers_advice_to_wait():
    scenario = won_on_3_april_with_april_declined(declined("soft", retry_after=timedelta(days=10)))
    assert scenario.days_charged == ["03-01", "04-01", "04-11"]


@pytest.mark.parametrize("decline", [SOFT, CONFIG])
def test_the_retry_that_a_dispute_held_back_is_not_the_last(decline):
    scenario = won_on_3_april_with_april_declined(decline, decline)
    assert (scenario.status, scenario.amounts_paid) == ("active", [2000, 2000])
