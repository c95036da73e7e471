"""Looking after a paused gateway: excusing those it failed, and probing until it mends."""

from datetime import timedelta
from itertools import takewhile

from duely import real_time
from duely.billing.answers import Outcome
from duely.ledger import gateway_pauses, inbox, recent_charges
from duely.ledger.gateway_pauses import Pause
from duely.ledger.recent_charges import Result
from duely.operations.outbox.announce import SYSTEM
from duely.operations.safeguards import charging
from duely.operations.safeguards.blame import RECENT
from duely.operations.services import Services

PAID_TO_RESUME = 3
ANSWER_PATIENCE = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=1)


async def tend_paused_gateways(services: Services) -> None:
    async with services.ledger.reading() as connection:
        pauses = await gateway_pauses.standing(connection)
    for pause in pauses:
        await charging.excuse(services, pause)
        await _probe(services, pause)


async def _probe(services: Services, pause: Pause) -> None:
    gateway, since = pause.gateway, pause.failing_since
    async with services.ledger.snapshot() as connection:
        results = await recent_charges.renewals(connection, gateway, since)
        if _awaits_its_probe(pause, results):
            return
        paid = _paid_since_the_last_failure(pause, results)
        following = await recent_charges.one_that_waits(connection, gateway, since - RECENT)
        # One that has failed may do so by its own fault, which must not keep the others waiting.
        if not (following or paid):
            following = await recent_charges.one_that_failed(connection, gateway, pause.code, since)
    last_has_paid = any(each.subscription == pause.probe for each in paid)
    if len(paid) >= PAID_TO_RESUME or (paid and not following):
        await charging.resume_gateway(services, pause, SYSTEM)
    elif following and (last_has_paid or _has_waited(services, pause)):
        async with services.ledger.statement() as connection:
            await recent_charges.let_go(connection, gateway, following)
        async with services.ledger.transaction() as connection:
            if await gateway_pauses.probe_with(connection, pause, following):
                await inbox.post(connection, following, charging.asking_again(SYSTEM))
        services.outbox_filled.set()


def _awaits_its_probe(pause: Pause, results: list[Result]) -> bool:
    """Were the pause to end first, a slow refusal would be taken for the customer's."""
    unanswered = {each.subscription for each in results if each.outcome == Outcome.UNKNOWN}
    return pause.probe in unanswered and real_time.now() < pause.probed_at + ANSWER_PATIENCE


def _paid_since_the_last_failure(pause: Pause, results: list[Result]) -> list[Result]:
    """A pending debit counts, unless the failures were pending first too."""
    fail_late = any(each.was_pending for each in results if each.code == pause.code)
    good = (Outcome.PAID,) if fail_late else (Outcome.PAID, Outcome.PENDING)
    latest = takewhile(lambda each: each.code != pause.code and each.opened_at > pause.at, results)
    return [each for each in latest if each.outcome in good]


def _has_waited(services: Services, pause: Pause) -> bool:
    least = timedelta(seconds=services.settings.worker.probe_seconds)
    wait = max(least, min(pause.probed_at - pause.at, LONGEST_WAIT))
    return real_time.now() >= pause.probed_at + wait
