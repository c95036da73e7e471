"""Books what has happened, in the order in which it did.

The old balance did not know where it came from, so none of its postings has a source.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

from pydantic import TypeAdapter

from duely.billing.money import share_out, shared
from duely.ledger.migrations.books.history import History, Json, Key, of_kind, total_of

_OF_A_POSTING = ("attempt", "refund", "cycle", "change", "line", "rate", "country", "gateway")
_DURATION = TypeAdapter(timedelta)
_STATUS_AFTER = {"payment.declined": "unpaid", "payment.disputed": "unpaid"} | {
    f"cycle.{status}": status for status in ("paid", "pending", "manual", "waived")
}


class Journal:
    def __init__(self, history: History) -> None:
        self.history = history
        self.rows: list[Json] = []
        self.entries = self.balance = 0
        self.owed: Counter[Key] = Counter()
        self._left: dict[tuple[int, int, int], Counter[str]] = {}
        self._of_refund: dict[tuple[Key, int], list[Json]] = {}

    def book(self, kind: str, at: datetime, legs: list[Json], **about: int | None) -> None:
        if not (legs := [leg for leg in legs if leg["amount"]]):
            return
        if sum(leg["amount"] for leg in legs):
            raise ArithmeticError(f"an entry of {self.history.id} does not balance: {legs}")
        self.entries += 1
        shared_by_all = dict.fromkeys((*_OF_A_POSTING, "source_cycle", "source_change")) | {
            "subscription_id": self.history.id,
            "currency": self.history.state["terms"]["currency"],
            "entry": self.entries,
            "kind": kind,
            "booked_at": at,
        }
        for position, leg in enumerate(legs, 1):
            row: Json = shared_by_all | leg | about | {"position": position}
            self.rows.append(row)
            if row["account"] in ("receivable", "disputed"):
                self.owed[row["cycle"], row["change"]] += row["amount"]
            elif row["account"] == "customer_balance":
                self.balance -= row["amount"]
            elif row["line"]:
                left = self._left.setdefault((row["cycle"], row["change"], row["line"]), Counter())
                left["tax" if row["account"] == "tax" else "net"] -= row["amount"]

    def order(self, cycle: Json, at: datetime) -> None:
        lines, from_balance = cycle["bill"]["lines"], cycle["bill"]["from_balance"]
        sales, credits = [], []
        for number, line in enumerate(lines, 1):
            net, tax = line["tax"] - total_of(line), -line["tax"]
            if "reverses" in line:
                credits += self._unused_time(cycle, line, net, tax)
            else:
                sales += _on_a_line(cycle, number, line, net, tax, "revenue")
        for kind, legs in (("order", sales), ("unused_time", credits)):
            owed = _leg(cycle, "receivable", -sum(leg["amount"] for leg in legs))
            self.book(kind, at, [owed, *legs])
        self._use_balance(cycle, at, from_balance)
        was_paid = cycle["paid_outside_at"] or any(a["paid_at"] for a in cycle["attempts"])
        if cycle["status"] == "paid" and not was_paid:
            # It was too small for a later method's gateway.
            carried_at = of_kind(cycle["timeline"], "cycle.paid")
            self._use_balance(cycle, carried_at[-1]["at"] if carried_at else at, self._owed(cycle))

    def payment(self, cycle: Json, attempt: Json | None, at: datetime) -> None:
        amount = attempt["amount"] if attempt else cycle["total"]
        legs = [_cash(cycle, attempt, amount), _leg(cycle, "receivable", -amount)]
        self.book("payment", at, legs, attempt=attempt["number"] if attempt else None)

    def reversal(self, kind: str, cycle: Json, attempt: Json, at: datetime) -> None:
        amount = attempt["amount"]
        holds_money = kind == "bounce" or attempt["outcome"] == "paid"
        taken = (
            _cash(cycle, attempt, -amount) if holds_money else _leg(cycle, "receivable", -amount)
        )
        owed = _leg(cycle, "receivable" if kind == "bounce" else "disputed", amount)
        self.book(kind, at, [owed, taken], attempt=attempt["number"])

    def refund(self, cycle: Json, refund: Json, at: datetime) -> None:
        amount = refund["amount"]
        overpaid = min(amount, max(-self._owed(cycle), 0))
        legs = [
            _leg(cycle, "receivable", overpaid),
            *self._give_up(cycle, amount - overpaid, "revenue"),
            _leg(cycle, "refunds_due", -amount),
        ]
        self._book_for_refund("refund", cycle, refund, at, legs)

    def refund_paid(self, cycle: Json, refund: Json, at: datetime) -> None:
        attempt = next((a for a in cycle["attempts"] if a["number"] == refund["attempt"]), None)
        amount = refund["amount"]
        legs = [_leg(cycle, "refunds_due", amount), _cash(cycle, attempt, -amount)]
        self._book_for_refund("refund_paid", cycle, refund, at, legs)

    def refund_failed(self, cycle: Json, refund: Json, at: datetime) -> None:
        booked = self._of_refund[_key(cycle), refund["number"]]
        legs = [leg | {"amount": -leg["amount"]} for leg in booked]
        self.book("refund_failed", at, legs, attempt=refund["attempt"], refund=refund["number"])

    def write_off(self, cycle: Json, at: datetime) -> None:
        """What an order that counts as settled is still short of."""
        if (owed := self._owed(cycle)) > 0:
            legs = [*self._give_up(cycle, owed, "written_off"), _leg(cycle, "receivable", -owed)]
            self.book("write_off", at, legs)

    def _owed(self, cycle: Json) -> int:
        return self.owed[_key(cycle)]

    def _use_balance(self, cycle: Json, at: datetime, amount: int) -> None:
        legs = [_leg(cycle, "customer_balance", amount), _leg(cycle, "receivable", -amount)]
        self.book("balance_used", at, legs)

    def _book_for_refund(
        self, kind: str, cycle: Json, refund: Json, at: datetime, legs: list[Json]
    ) -> None:
        self._of_refund.setdefault((_key(cycle), refund["number"]), []).extend(legs)
        self.book(kind, at, legs, attempt=refund["attempt"], refund=refund["number"])

    def _unused_time(self, cycle: Json, line: Json, net: int, tax: int) -> list[Json]:
        """The old rules could credit more than a line had, and that part goes against none."""
        *key, number = line["reverses"]
        left = self._left.get((key[0], key[1], number), Counter())
        own_net, own_tax = min(net, left["net"]), min(tax, left["tax"])
        legs = _on_a_line(cycle, None, line, net - own_net, tax - own_tax, "revenue")
        if own_net or own_tax:
            credited = self.history.cycles[key[0], key[1]]
            legs += _on_a_line(credited, number, line, own_net, own_tax, "revenue")
        return legs

    def _give_up(self, cycle: Json, amount: int, account: str) -> list[Json]:
        lines = cycle["bill"]["lines"]
        lefts = [self._left.get((*_key(cycle), n), Counter()) for n in range(1, len(lines) + 1)]
        totals = [left.total() for left in lefts]
        parts = share_out(min(amount, sum(totals)), totals)
        legs = [_leg(cycle, "written_off", amount - sum(parts))]
        for number, (line, left, part) in enumerate(zip(lines, lefts, parts, strict=True), 1):
            if part:
                tax = shared(left["tax"], part, left.total())
                legs += _on_a_line(cycle, number, line, part - tax, tax, account)
        return legs


def journal_of(history: History) -> Journal:
    journal = Journal(history)
    happenings = [
        (at, key, place, book)
        for key, cycle in history.cycles.items()
        for place, (at, book) in enumerate(_happenings(journal, cycle))
    ]
    for at, _, _, book in sorted(happenings, key=lambda each: each[:3]):
        book(at)
    if not (history.state["dormant"] or _was_imported_ended(history)):
        offset = _DURATION.validate_python(history.state["clock"]["offset"])
        now = (datetime.now(UTC) + offset).replace(microsecond=0)
        opening = -history.state["carried"] - journal.balance
        legs = [
            {"account": "granted", "amount": opening},
            {"account": "customer_balance", "amount": -opening},
        ]
        journal.book("opening_balance", now, legs)
    return journal


def statuses_of(history: History) -> Iterator[Json]:
    for (number, change), cycle in history.cycles.items():
        if not cycle["ordered"]:
            continue
        status = None
        for entry in of_kind(cycle["timeline"], *_STATUS_AFTER):
            after = _STATUS_AFTER[entry["kind"]]
            if status not in (None, after):
                key = {"subscription_id": history.id, "cycle": number, "change": change}
                yield key | {"status": status, "until": entry["at"]}
            if status or after not in ("unpaid", "waived"):
                status = after


def _was_imported_ended(history: History) -> bool:
    return "imported_from" in history.state and "end_reason" in history.state and not history.cycles


def _happenings(
    journal: Journal, cycle: Json
) -> Iterator[tuple[datetime, Callable[[datetime], None]]]:
    """In the order that holds where two have the same time."""
    timeline, order = cycle["timeline"], cycle["order"]
    if order is None:
        return
    latest = order["placed_at"]
    yield latest, partial(journal.order, cycle)
    found: list[tuple[datetime, Callable[[datetime], None]]] = []
    if cycle["paid_outside_at"]:
        found.append((cycle["paid_outside_at"], partial(journal.payment, cycle, None)))
    dated = {
        kind: [entry["at"] for entry in of_kind(timeline, f"payment.{word}")]
        for kind, word in (("bounce", "bounced"), ("dispute", "disputed"))
    }
    reversals = []
    for attempt in cycle["attempts"]:
        paid_at = attempt["paid_at"]
        if paid_at:
            found.append((paid_at, partial(journal.payment, cycle, attempt)))
        kinds = ["bounce"] if paid_at and attempt["outcome"] != "paid" else []
        for kind in kinds + (["dispute"] if attempt["reversal"] == "disputed" else []):
            at = max(paid_at or latest, dated[kind].pop(0) if dated[kind] else latest)
            reversals.append((at, partial(journal.reversal, kind, cycle, attempt)))
    for refund in cycle["refunds"]:
        found.append((refund["at"], partial(journal.refund, cycle, refund)))
        ends = {
            entry["kind"]: max(entry["at"], refund["at"])
            for entry in timeline
            if entry["kind"].startswith("refund.") and entry["data"]["refund"] == refund["number"]
        }
        if "refund.succeeded" in ends or refund["status"] == "succeeded":
            at = ends.get("refund.succeeded", refund["at"])
            found.append((at, partial(journal.refund_paid, cycle, refund)))
        if refund["status"] == "failed":
            at = ends.get("refund.failed", refund["at"])
            found.append((at, partial(journal.refund_failed, cycle, refund)))
    for at, book in found + reversals:
        latest = max(latest, at)
        yield max(at, order["placed_at"]), book
    if cycle["status"] in ("paid", "waived"):
        waivers = [entry["at"] for entry in of_kind(timeline, "cycle.waived")]
        yield max([latest, *waivers]), partial(journal.write_off, cycle)


def _key(cycle: Json) -> Key:
    return cycle["number"], cycle["change"]


def _leg(cycle: Json, account: str, amount: int) -> Json:
    return {
        "account": account,
        "amount": amount,
        "cycle": cycle["number"],
        "change": cycle["change"],
    }


def _cash(cycle: Json, attempt: Json | None, amount: int) -> Json:
    if attempt is None:
        return _leg(cycle, "outside", amount)
    return _leg(cycle, "gateway", amount) | {"gateway": attempt["gateway"]}


def _on_a_line(
    cycle: Json, number: int | None, line: Json, net: int, tax: int, account: str
) -> list[Json]:
    address = cycle["order"]["shipping_address"] or cycle["order"]["billing_address"] or {}
    rate = f"{Decimal(line['tax_rate']).normalize():f}"
    place = {"line": number, "rate": rate, "country": address.get("country")}
    return [_leg(cycle, account, net) | place, _leg(cycle, "tax", tax) | place]
