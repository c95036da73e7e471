"""Works every stored total out again from the books."""

from collections import Counter
from collections.abc import Iterator

from duely.billing.answers import RefundStatus
from duely.billing.books import credits
from duely.billing.books.journal import CASH, Account, EntryKind, Posting, lots_after
from duely.billing.orders.coverage import coverage_of
from duely.billing.orders.cycle import FORGIVEN, Cycle, CycleStatus
from duely.billing.subscriptions.subscription import Subscription


def discrepancies(subscription: Subscription, journal: list[Posting]) -> Iterator[str]:
    """Needs all of its cycles, and all of its postings."""
    sums: Counter[int] = Counter()
    for posting in journal:
        sums[posting.entry] += posting.amount
    yield from (f"Entry {entry} does not balance" for entry, total in sums.items() if total)

    turns = sum(cycle.uses_its_turn for cycle in subscription.cycles)
    by_the_books = {
        "entries": len(sums),
        "lots": lots_after((), journal),
        "periods_billed": subscription.imported_periods + turns,
        **coverage_of(subscription.cycles_with_imported)._asdict(),
    }
    for name, value in by_the_books.items():
        if (stored := getattr(subscription, name)) != value:
            words = "the balance" if name == "lots" else name
            yield f"It has {stored} stored as {words}, and its books give {value}"
    for cycle in subscription.cycles:
        yield from (f"{cycle.label.capitalize()} {fault}" for fault in _faults_of(cycle))


def _faults_of(cycle: Cycle) -> Iterator[str]:
    sold = sum(line.total for line in cycle.bill.lines if not line.reverses)
    if cycle.booked(Account.RECEIVABLE, EntryKind.ORDER) != (sold if cycle.ordered else 0):
        yield "is not booked for the sum of its lines"
    if any(min(credits.left_of(cycle, n + 1)) < 0 for n in range(len(cycle.bill.lines))):
        yield "has a line that is credited for more than it billed"
    if cycle.owed > 0 and cycle.status in (CycleStatus.PAID, *FORGIVEN):
        yield f"is {cycle.status}, and its books say that something is owed"
    paid = sum(attempt.amount for attempt in cycle.attempts if attempt.holds_money)
    if paid != sum(
        p.amount for p in cycle.postings if p.account is Account.GATEWAY and not p.refund
    ):
        yield "has other payments than its books"
    refunded = sum(each.amount for each in cycle.refunds if each.status is RefundStatus.SUCCEEDED)
    if refunded != -sum(p.amount for p in cycle.postings if p.account in CASH and p.refund):
        yield "has other refunds than its books"
