"""Who may give a command, and when, is what its class declares."""

import pytest

from duely.billing.errors import InvalidInput, Refused, checked
from duely.billing.policy import Policy
from tests.support.rules import Scenario


def refusal(story, command, **fields):
    with pytest.raises(Refused) as refused:
        story.command(command, **fields)
    return refused.value.code


def test_unless_the_merchant_lists_any_customers_have_the_usual_commands():
    story = Scenario()

    assert refusal(story, "renew_now", actor="customer") == "not_allowed"
    assert refusal(story, "refund", cycle=1, actor="customer") == "not_allowed"
    assert story.command("pause", actor="customer").subscription.pause


def test_the_merchants_list_replaces_the_usual_commands_and_does_not_bind_staff():
    story = Scenario(policy={"customer_commands": ["renew_now"]})

    assert refusal(story, "pause", actor="customer") == "not_allowed"
    assert len(story.command("renew_now", actor="customer").charges) == 2
    assert story.command("pause", actor="staff:sam").subscription.pause


def test_an_empty_list_leaves_customers_only_paying_what_they_owe():
    story = Scenario(policy={"customer_commands": []}, payment_method={"gateway": "stripe"})

    assert refusal(story, "cancel", actor="customer") == "not_allowed"
    (cycle,) = story.command("open_page", actor="customer").subscription.cycles
    assert cycle.open_attempt.on_page


@pytest.mark.parametrize("name", ["refund", "open_page", "sync", "pasue"])
def test_only_a_command_that_is_the_merchants_choice_can_be_listed(name):
    with pytest.raises(InvalidInput, match=r"customer_commands\.0: must be one of .*pause"):
        checked(Policy, {"customer_commands": [name]})


def test_after_the_end_money_can_be_put_right_and_details_cannot_be_changed():
    story = Scenario().command("cancel", now=True)

    assert refusal(story, "update", name="Grace") == "wrong_status"
    assert len(story.command("refund", cycle=1).subscription.cycles[0].refunds) == 1
