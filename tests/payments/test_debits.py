"""Bank debits: pending for days, and able to fail even after they were paid."""


def statuses(view):
    return [cycle.status for cycle in view.cycles]


def entries(view, kind):
    return [entry for entry in view.timeline if entry.kind == kind]


async def test_pending_for_8_days_on_a_weekly_plan_is_collected_once(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_sepa", "sepa", interval="1 week")
    await story.advance(days=8)
    assert statuses(await story.show()) == ["pending", "pending"]

    await story.sandbox("/_settle", cycle=1)

    view = await story.shown_when(lambda view: statuses(view) == ["paid", "pending"])
    assert (view.status, f"{view.paid_through:%d %b}") == ("active", "08 Mar")
    assert len(entries(view, "order.placed")) == 2
    assert await story.charges() == [(1, "paid"), (2, "pending")]


async def test_failing_on_day_8_enters_dunning_and_is_retried_on_day_9(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_sepa", "sepa")
    await story.advance(days=8)

    await story.sandbox("/_settle", outcome="declined")

    view = await story.shown_when(lambda view: view.status == "past_due")
    assert (statuses(view), f"{view.next_action_at:%d %b}") == (["unpaid"], "10 Mar")
    await story.advance(days=1)
    await story.sandbox("/_settle")
    view = await story.shown_when(lambda view: view.status == "active")
    assert (f"{view.next_action_at:%d %b}", len(entries(view, "order.placed"))) == ("01 Apr", 1)
    assert await story.charges() == [(1, "declined"), (1, "paid")]


async def test_polling_settles_a_debit_whose_webhook_is_lost(shop):
    story = await shop.subscribe("stripe", "sandbox_sepa", "sepa")
    async with shop.webhooks(drop=1):
        await story.sandbox("/_settle")

    await story.advance(days=1)

    assert statuses(await story.show()) == ["paid"]


async def test_no_timer_fails_a_debit_that_cannot_be_called_off(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_sepa", "sepa")

    await story.advance(days=15)

    view = await story.show()
    assert (statuses(view), [alert.kind for alert in view.alerts]) == (
        ["pending"],
        ["still_pending"],
    )
    await story.sandbox("/_settle")
    await story.shown_when(lambda view: statuses(view) == ["paid"] and not view.alerts)
    assert await story.charges() == [(1, "paid")]


async def test_a_paid_debit_that_comes_back_as_a_chargeback_makes_the_cycle_unpaid(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_sepa", "sepa")
    await story.sandbox("/_settle")
    await story.shown_when(lambda view: statuses(view) == ["paid"])
    await story.advance(days=4)

    await story.sandbox("/_bounce")

    view = await story.shown_when(lambda view: view.status == "past_due")
    assert (statuses(view), view.paid_through) == (["unpaid"], None)
    assert view.cycles[0].attempts[0].reversal == "bounced"
    await story.advance(days=1)
    assert await story.charges() == [(1, "declined"), (1, "pending")]


async def test_a_failing_debit_is_presented_again_only_twice(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_ach", "ach")

    for _ in range(3):
        await story.sandbox("/_settle", outcome="declined")
        await story.shown_when(lambda view: statuses(view) == ["unpaid"])
        result = await story.advance(days=5)

    assert result.status == "on_hold"
    assert await story.charges() == [(1, "declined")] * 3


async def test_the_banks_cap_holds_where_each_try_is_authorised_and_then_returned(shop, gateway):
    story = await shop.subscribe(gateway, "sandbox_paid", "ach")

    for _ in range(3):
        await story.sandbox("/_bounce")
        await story.shown_when(lambda view: statuses(view) == ["unpaid"])
        result = await story.advance(days=5)

    assert result.status == "on_hold"
    assert await story.charges() == [(1, "declined")] * 3


async def test_a_debit_on_1_april_is_announced_on_18_march_and_a_card_is_not(shop):
    debit = await shop.subscribe("adyen", "sandbox_sepa", "sepa", first_cycle="paid")
    card = await shop.subscribe("adyen", first_cycle="paid")

    for story in (debit, card):
        await story.advance(to="2027-03-18T08:00:00Z")
        assert not entries(await story.show(), "renewal.debit_notice")
        await story.advance(to="2027-03-18T10:00:00Z")

    [notice] = entries(await debit.show(), "renewal.debit_notice")
    assert (notice.data["total"], notice.data["due_at"][:10]) == ("20.00", "2027-04-01")
    assert not entries(await card.show(), "renewal.debit_notice")
