from decimal import Decimal

from tests.support.cli import run_cli

WITH_A_FEE = {"signup_fee": {"name": "Joining fee", "unit_price": "80.00"}}


def refund(shop, story, *options):
    return run_cli(shop.stack, "refund", story.id, "--cycle", 1, *options, "--json")


async def test_a_refunded_fee_takes_nothing_off_the_credit_for_unused_time(shop):
    story = await shop.subscribe("stripe", **WITH_A_FEE)

    assert (await refund(shop, story, "--line", 2)).status == 0

    [made] = (await story.show()).cycles[0].refunds
    assert (made.line, made.amount, await story.money_held()) == (2, 80, 20)
    await story.advance(to="2027-03-02T09:00:00Z")
    await story.change({"lines": [{"name": "Plus", "unit_price": "40.00"}]})
    assert await story.amounts_paid() == ["100.00", "19.36"]


async def test_a_line_gives_no_more_than_is_left_of_it(shop):
    story = await shop.subscribe("stripe", **WITH_A_FEE)
    await refund(shop, story, "--line", 1, "--amount", "15.00")

    for options in (("--line", 1, "--amount", "5.01"), ("--line", 3), ("--line", 0)):
        ran = await refund(shop, story, *options)
        assert ran.status and "line" in ran.error["message"], ran.out
    assert await story.money_held() == 85

    await refund(shop, story, "--line", 1)
    assert await story.money_held() == 80


async def test_a_line_returns_its_own_tax_and_a_shared_refund_what_is_left(shop):
    lines = [
        {"name": "Book", "unit_price": "10.00", "tax_rate": "7"},
        {"name": "Club", "unit_price": "10.00", "tax_rate": "19"},
    ]
    story = await shop.subscribe("stripe", lines=lines)

    await refund(shop, story, "--line", 2)
    assert await story.money_held() == Decimal("10.70")
    await refund(shop, story)

    march = ("--since", "2027-03-01", "--until", "2027-03-31", "--json")
    rows = (await run_cli(shop.stack, "month-end", "refunds", *march)).json
    assert [(row["amount"], row["tax"]) for row in rows if row["subscription"] == story.id] == [
        ("11.90", "1.90"),
        ("10.70", "0.70"),
    ]
    assert await story.money_held() == 0
