"""The buyer saw the signup fail and may have bought again, so it is not retried."""

import pytest

from duely.billing.errors import Refused
from duely.billing.events import AskAgain, CardUpdated
from duely.billing.payments.methods import Card
from tests.billing.stories import (
    CONFIG,
    DEBIT,
    HARD,
    SOFT,
    new_card,
    period,
    priced,
    report,
)
from tests.support.rules import PAID, Scenario, declined
from tests.support.signups import PAYS


def test_a_buyer_who_is_declined_and_signs_up_again_under_a_new_id_is_charged_once():
    ada = {"id": "ada", "email": "ada@example.com"}
    first, second = Scenario(SOFT, id="first", customer=ada), Scenario(id="second", customer=ada)
    assert [each.until("2027-03-31").amounts_paid for each in (first, second)] == [[], [2000]]


@pytest.mark.parametrize("preset", [{}, {"dunning": {"preset": "flat"}}])
@pytest.mark.parametrize("decline_class", ["soft", "hard", "action_required", "config"])
def test_it_waits_7_days_with_no_service_and_ends_incomplete_owing_nothing(decline_class, preset):
    scenario = Scenario(declined(decline_class), **preset)
    assert scenario.until("2027-03-07").status == "scheduled"

    ended = scenario.until("2027-03-08").subscription

    assert (ended.status, ended.end_reason, ended.owed) == ("cancelled", "incomplete", 0)
    assert (len(scenario.until("2027-06-01").charges), scenario.journal) == (1, [])


@pytest.mark.parametrize(
    "pay",
    [
        new_card,
        lambda scenario: scenario.command("renew_now"),
        lambda scenario: report(scenario.command("open_page"), PAID),
        lambda scenario: scenario.command("mark_paid"),
    ],
    ids=["new_method", "renew_now", "link", "mark_paid"],
)
def test_paid_on_5_march_its_first_period_starts_then(pay):
    scenario = pay(Scenario(SOFT).until("2027-03-05")).until("2027-04-04")
    assert (scenario.status, scenario.next_day) == ("active", "2027-04-05")
    assert [period(order) for order in scenario.orders] == ["03-05 to 04-05"]


def test_a_second_decline_starts_no_retries_and_does_not_extend_the_wait():
    scenario = new_card(Scenario(usual=SOFT).until("2027-03-05")).until("2027-03-08")
    assert (scenario.status, scenario.days_charged) == ("cancelled", ["03-01", "03-05"])


@pytest.mark.parametrize(
    ("decline", "news"),
    [(HARD, CardUpdated(token=PAYS, card=Card(last4="4242"))), (CONFIG, AskAgain())],
)
def test_neither_an_updated_card_nor_mended_settings_charge_it(decline, news):
    assert Scenario(decline).happen(news).until("2027-04-01").amounts_paid == []


@pytest.mark.parametrize("decline", [SOFT, HARD])
def test_staff_are_told_of_money_that_comes_after_it_has_ended(decline):
    scenario = report(Scenario(decline).until("2027-03-10"), PAID)
    assert (scenario.status, scenario.alerts) == ("cancelled", ["double_charge"])


def test_a_first_charge_after_a_trial_has_the_usual_dunning():
    scenario = Scenario(SOFT, trial_days=14).until("2027-03-15")
    assert scenario.status == "past_due"
    assert scenario.until("2027-03-31").days_charged == ["03-15", "03-16"]


def test_a_first_debit_that_was_pending_has_given_service_and_is_retried():
    scenario = report(Scenario(DEBIT).until("2027-03-04"), SOFT).until("2027-03-05")
    assert (scenario.status, scenario.amounts_paid) == ("active", [2000])


def test_paid_on_5_march_with_billing_on_the_1st_the_4_days_of_waiting_are_credited():
    scenario = Scenario(SOFT, billing_day=1, lines=priced("31")).until("2027-03-05")
    assert scenario.command("renew_now").until("2027-04-01").amounts_paid == [3100, 2700]


def test_what_a_backdated_signup_has_missed_is_billed_only_once_it_has_started():
    scenario = Scenario(SOFT, start_at="2026-12-01T09:00:00Z", signed_up_at="2027-03-01")
    with pytest.raises(Refused, match="has not started"):
        scenario.command("bill_missed", cycle=1)

    new_card(scenario).command("bill_missed", cycle=1)

    assert scenario.amounts_paid == [2000, 2000]
