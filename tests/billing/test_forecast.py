"""What the forecast says, beside what the rules then charge."""

from itertools import islice

import pytest

from duely.billing import rules
from duely.billing.commands import read_command
from duely.billing.errors import Refused
from duely.billing.forecast import forecast
from tests.support.rules import PAID, Scenario, at_renewal, declined, moment
from tests.support.signups import card

SHIPPING = {"name": "Post", "unit_price": "4.90", "tax_rate": "19"}


def plan(price):
    return [{"name": "Plan", "unit_price": price, "tax_rate": "7"}]


def ahead(scenario, type=None, **fields):
    command = type and read_command({"type": type, **fields})
    return forecast(scenario.subscription, scenario.context, scenario.now, command)


def said(*payments):
    return [(f"{payment.at:%m-%d}", payment.total.minor) for payment in payments]


def priced(*prices):
    return [(f"{price.since:%m-%d}", price.total.minor) for price in prices]


def test_a_new_price_has_its_shipping_and_tax():
    scenario = Scenario(lines=plan("15.00"), shipping=SHIPPING)

    foreseen = ahead(scenario, "change", lines=plan("25.00"))

    scenario.command("change", lines=plan("25.00")).until("2027-04-02")
    assert priced(*foreseen.prices) == [("04-01", 3258)]
    assert scenario.amounts_paid[-1] == 3258


def test_the_prices_show_when_a_coupon_runs_out():
    scenario = Scenario(coupon={"code": "HALF", "percent_off": "50", "renewals": 2})

    assert priced(*ahead(scenario).prices) == [("04-01", 1000), ("06-01", 2000)]


def test_a_price_rise_is_told_by_the_first_renewal_that_it_reaches():
    scenario = Scenario(lines=plan("15.00"), shipping=SHIPPING).until("2027-03-10")

    change = ahead(scenario, "reprice", unit_prices=["25.00"]).price_change

    assert priced(*change) == [("05-01", 2188), ("05-01", 3258)]


def test_a_price_rise_that_the_last_cycle_comes_before_reaches_nothing():
    scenario = Scenario(max_cycles=2).until("2027-03-10")

    assert ahead(scenario, "reprice", unit_prices=["25.00"]).price_change is None


def test_charging_on_hold_is_seen_to_move_the_later_dates():
    scenario = at_renewal(declined("soft"), usual=declined("soft")).until("2027-04-20")

    foreseen = ahead(scenario, "renew_now")

    assert scenario.status == "on_hold"
    assert said(*foreseen.at_once, foreseen.later_payment) == [("04-20", 2000), ("05-20", 2000)]
    assert ahead(scenario).next_payment is None


def test_nothing_is_promised_on_a_barred_card():
    scenario = Scenario(PAID, declined("hard")).command("change", quantity=2)

    assert ahead(scenario).next_payment is None


def test_a_command_that_would_be_refused_has_no_forecast():
    with pytest.raises(Refused):
        ahead(Scenario(), "resume")


def test_the_end_of_a_pause_is_announced_once_with_its_charge():
    scenario = Scenario().command("pause", until="2027-04-15T09:00:00Z")
    assert said(ahead(scenario).next_payment) == [("04-15", 2000)]

    scenario.until("2027-04-12").command("update", name="Ada").command("update", name="Ada L.")

    [notice] = scenario.entries("renewal.after_pause")
    assert (notice.data["due_at"], str(notice.data["total"])) == (moment("2027-04-15"), "20.00")


@pytest.mark.parametrize(
    "terms",
    [
        {"interval": "1 week"},
        {"start_at": "2027-01-31T09:00:00Z", "timezone": "Europe/Berlin"},
        {"billing_day": 15},
        {"max_cycles": 7},
        {"end_at": "2027-09-20T00:00:00Z"},
        {"trial_days": 10, "signup_fee": {"name": "Fee", "unit_price": "5.00"}},
        {"coupon": {"code": "OFF", "amount_off": "19.80", "renewals": "all"}},
        {"coupon": {"code": "OFF", "percent_off": "10", "renewals": 5}},
    ],
    ids=str,
)
def test_fourteen_payments_come_as_they_were_foreseen(terms):
    scenario = Scenario(**terms)
    charged_before = len(scenario.charges)

    foreseen = list(islice(ahead(scenario).payments(), 14))

    scenario.until(foreseen[-1].at if len(foreseen) == 14 else "2029-01-01")
    charged = [(at, amount) for at, amount, _ in scenario.charges[charged_before:]]
    assert charged == [(each.at, each.total.minor) for each in foreseen if each.total.minor]


def test_a_balance_that_nothing_spends_leaves_every_payment_the_same():
    free = [{"name": "Free", "unit_price": "0"}]
    scenario = Scenario().until("2027-03-02").command("change", lines=free, when="now")

    assert scenario.subscription.balance > 0
    assert ahead(scenario).next_payment.repeats


def test_the_search_for_a_price_that_a_scheduled_change_escapes_ends_with_its_notice(monkeypatch):
    too_small = [{"name": "Small", "unit_price": "0.10"}]
    scenario = Scenario().command("reprice", unit_prices=["25.00"])
    scenario.command("change", lines=too_small, when="period_end")
    applied, apply = [], rules.apply
    monkeypatch.setattr(rules, "apply", lambda *given: applied.append(apply(*given)))

    assert ahead(scenario).price_change is None
    assert len(applied) < 10


def test_a_notice_that_a_barred_card_held_back_goes_out_once_there_is_a_new_one():
    scenario = Scenario(PAID, declined("hard")).command("change", quantity=2)
    scenario.until("2027-03-29").command("update", name="Ada")
    assert scenario.entries("renewal.upcoming") == []

    scenario.command("set_method", payment_method=card("pm_2"))

    [notice] = scenario.entries("renewal.upcoming")
    assert (notice.data["due_at"], str(notice.data["total"])) == (moment("2027-04-01"), "20.00")
