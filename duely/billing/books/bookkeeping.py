"""The entry for each thing that can happen to an order's money."""

from collections.abc import Iterator
from contextlib import contextmanager

from duely.billing.books import balance, credits
from duely.billing.books.entries import book, cash, on_a_line, receivable, reverse
from duely.billing.books.journal import Account, EntryKind, Leg
from duely.billing.orders.cycle import Attempt, Cycle, CycleStatus, Refund
from duely.billing.unit_of_work import UnitOfWork


def order(work: UnitOfWork, cycle: Cycle) -> None:
    sales = [
        leg
        for number, line in enumerate(cycle.bill.lines, 1)
        if not line.reverses
        for leg in on_a_line(work, cycle, number, -line.net, -line.tax, Account.REVENUE)
    ]
    book(work, EntryKind.ORDER, [receivable(cycle, -sum(leg.amount for leg in sales)), *sales])


def payment(work: UnitOfWork, cycle: Cycle, attempt: Attempt | None, amount: int) -> None:
    with _money_coming_back(work, cycle):
        legs = [cash(cycle, attempt, amount), receivable(cycle, -amount)]
        book(work, EntryKind.PAYMENT, legs, attempt=attempt.number if attempt else None)


def bounce(work: UnitOfWork, cycle: Cycle, attempt: Attempt) -> None:
    legs = [receivable(cycle, attempt.amount), cash(cycle, attempt, -attempt.amount)]
    book(work, EntryKind.BOUNCE, legs, attempt=attempt.number)


def dispute(work: UnitOfWork, cycle: Cycle, attempt: Attempt) -> None:
    """A debit that had bounced already takes no money a second time."""
    amount = attempt.amount
    taken = cash(cycle, attempt, -amount) if attempt.holds_money else receivable(cycle, -amount)
    legs = [Leg(Account.DISPUTED, amount, cycle.key), taken]
    book(work, EntryKind.DISPUTE, legs, attempt=attempt.number)


def dispute_lost(work: UnitOfWork, cycle: Cycle, attempt: Attempt) -> None:
    legs = [receivable(cycle, attempt.amount), Leg(Account.DISPUTED, -attempt.amount, cycle.key)]
    book(work, EntryKind.DISPUTE_LOST, legs, attempt=attempt.number)


def dispute_won(work: UnitOfWork, cycle: Cycle, attempt: Attempt, *, was_lost: bool) -> int:
    """Gives the amount that staff had marked paid meanwhile, which the payment replaces."""
    replaced = min(_stand_in_for(cycle, attempt), attempt.amount)
    account = Account.RECEIVABLE if was_lost else Account.DISPUTED
    with _money_coming_back(work, cycle):
        legs = [receivable(cycle, replaced), cash(cycle, None, -replaced)]
        book(work, EntryKind.PAYMENT_REPLACED, legs)
        legs = [cash(cycle, attempt, attempt.amount), Leg(account, -attempt.amount, cycle.key)]
        book(work, EntryKind.DISPUTE_WON, legs, attempt=attempt.number)
    return replaced


def _stand_in_for(cycle: Cycle, attempt: Attempt) -> int:
    """What was marked paid since its dispute opened, and no other win has replaced."""
    opened_in: dict[int | None, int] = {}
    marks: dict[int, int] = {}
    for posting in cycle.postings:
        if posting.kind is EntryKind.DISPUTE:
            opened_in[posting.attempt] = posting.entry
        elif posting.kind is EntryKind.PAYMENT and posting.account is Account.OUTSIDE:
            marks[posting.entry] = posting.amount
        elif posting.kind is EntryKind.DISPUTE_WON and posting.account is Account.GATEWAY:
            won = posting.amount
            for entry, marked in marks.items():
                if entry > opened_in[posting.attempt]:
                    marks[entry], won = max(marked - won, 0), max(won - marked, 0)
    return sum(marked for entry, marked in marks.items() if entry > opened_in[attempt.number])


def refund(work: UnitOfWork, cycle: Cycle, refund: Refund) -> None:
    """Booked when it is asked for, so that nothing else can credit the same money meanwhile."""
    if refund.line:
        legs = credits.off_its_lines(work, cycle, refund.amount, Account.REVENUE, refund.line)
    else:
        legs = _following_the_money(work, cycle, refund.amount)
    legs.append(Leg(Account.REFUNDS_DUE, -refund.amount, cycle.key))
    book(work, EntryKind.REFUND, legs, attempt=refund.attempt, refund=refund.number)
    if cycle.ordered:
        balance.take_back(work, cycle)


def _following_the_money(work: UnitOfWork, cycle: Cycle, amount: int) -> list[Leg]:
    overpaid = min(amount, max(-cycle.owed, 0))
    undone = credits.give_up(work, cycle, amount - overpaid, Account.REVENUE)
    return [receivable(cycle, overpaid), *undone]


def _recover(work: UnitOfWork, cycle: Cycle, refund: Refund) -> None:
    """What a refund had to write off comes out of whatever the order has now."""
    if lost := cycle.booked_by(refund, Account.WRITTEN_OFF):
        *legs, rest = _following_the_money(work, cycle, lost)
        legs.append(rest._replace(amount=rest.amount - lost))
        book(work, EntryKind.REFUND_RECOVERED, legs, attempt=refund.attempt, refund=refund.number)


def refund_paid(work: UnitOfWork, cycle: Cycle, refund: Refund) -> None:
    paid_out = cash(cycle, cycle.attempt(refund.attempt), -refund.amount)
    legs = [Leg(Account.REFUNDS_DUE, refund.amount, cycle.key), paid_out]
    book(work, EntryKind.REFUND_PAID, legs, attempt=refund.attempt, refund=refund.number)


def refund_failed(work: UnitOfWork, cycle: Cycle, refund: Refund) -> None:
    with _money_coming_back(work, cycle):
        reverse(work, cycle.entries_of(refund), EntryKind.REFUND_FAILED)


def write_off(work: UnitOfWork, cycle: Cycle) -> None:
    """Forgives all that is owed on an order."""
    if (owed := cycle.owed) > 0:
        legs = credits.give_up(work, cycle, owed, Account.WRITTEN_OFF)
        book(work, EntryKind.WRITE_OFF, [*legs, receivable(cycle, -owed)])


def write_off_debt(work: UnitOfWork, cycle: Cycle) -> None:
    """Forgives the carried debt on a bill that never became an order."""
    debt = max(min(-cycle.bill.from_balance, -work.subscription.balance), 0)
    legs = [Leg(Account.WRITTEN_OFF, debt), Leg(Account.BALANCE, -debt)]
    book(work, EntryKind.WRITE_OFF, legs)
    # The bill keeps the amount, since these postings belong to no order.
    if cycle.bill.from_balance < 0:
        cycle.bill = cycle.bill.but(from_balance=-debt)


def reinstate_debt(work: UnitOfWork, cycle: Cycle) -> None:
    """Undoes `write_off_debt`, for a bill that is paid after all."""
    debt = max(-cycle.bill.from_balance, 0)
    legs = [Leg(Account.BALANCE, debt), Leg(Account.WRITTEN_OFF, -debt)]
    book(work, EntryKind.WRITE_OFF_REVERSED, legs)


def _write_offs(cycle: Cycle) -> set[int]:
    """The entries by which this order's debt stands forgiven."""
    entries: set[int] = set()
    for posting in cycle.postings:
        if posting.account is Account.RECEIVABLE and posting.kind is EntryKind.WRITE_OFF:
            entries.add(posting.entry)
        elif posting.account is Account.RECEIVABLE and posting.kind is EntryKind.WRITE_OFF_REVERSED:
            entries.clear()
    return entries


def square(work: UnitOfWork, cycle: Cycle) -> None:
    """Brings the balance, and a waiver, into line with the money that the order now has."""
    if cycle.ordered:
        balance.take_back(work, cycle)
        if cycle.status is CycleStatus.WAIVED:
            write_off(work, cycle)


@contextmanager
def _money_coming_back(work: UnitOfWork, cycle: Cycle) -> Iterator[None]:
    """A write-off was for money that would never come, so it is worked out again."""
    reverse(work, _write_offs(cycle), EntryKind.WRITE_OFF_REVERSED)
    yield
    square(work, cycle)
    for each in cycle.refunds:
        _recover(work, cycle, each)
