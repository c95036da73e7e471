"""What a catalogue would make of every subscription's payments. Nothing is stored."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

from duely.billing.book_requests import MOST_LISTED, Affected, NeededStep, TryCatalogue, WhatIf
from duely.billing.forecast import Forecast
from duely.billing.plans.comparison import Comparison, Tally, compare
from duely.billing.plans.price_rises import Step, move
from duely.ledger import subscription_scans
from duely.operations.catalogue.apply import review
from duely.operations.catalogue.price_rises import SET_ASIDE, left_alone
from duely.operations.reports.walk import Progress, walk
from duely.operations.services import Services


class _Finding(NamedTuple):
    comparison: Comparison
    steps: list[str]
    refusals: set[str]


async def what_if(
    services: Services,
    request: TryCatalogue,
    progress: Progress | None = None,
    on_affected: Callable[[Affected], None] | None = None,
) -> WhatIf:
    """`on_affected` hears of all who are, where the answer lists only the first."""
    proposal = await review(services, request.catalogue)
    further = proposal.further_steps()
    look = partial(_try, proposal.applying, {} if request.apply_only else further, request.months)
    listed: list[Affected] = []
    tally, moved, refusals, seen, affected = Tally(), Counter[str](), Counter[str](), 0, 0
    book = subscription_scans.billable(services.ledger)
    async for page, set_aside in walk(services, book, look, progress):
        seen += len(page)
        refusals[SET_ASIDE] += set_aside
        for finding in page:
            tally.add(finding.comparison)
            moved.update(finding.steps)
            refusals.update(finding.refusals)
            if row := finding.comparison.affected:
                affected += 1
                if len(listed) < MOST_LISTED:
                    listed.append(row)
                if on_affected:
                    on_affected(row)
    needed = (step for step in chain(*further.values()) if moved[step.command_line])
    return WhatIf(
        **dict(tally.result()),
        subscriptions=seen,
        affected=affected,
        steps=[
            NeededStep(command=step.command_line, subscriptions=moved[step.command_line])
            for step in (proposal.applying, *needed)
        ],
        warnings=[*proposal.catalogue.unsellable(), *proposal.limits(), *left_alone(refusals)],
        changed=listed,
    )


def _try(
    applying: Step, further: Mapping[str, list[Step]], months: int, before: Forecast
) -> _Finding:
    moved = move(before, [applying, *further.get(before.subscription.terms.plan or "", ())])
    return _Finding(compare(before, moved, months), list(moved.commands), moved.refusals)
