"""Follows one life, event by event."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

from bench.lives.catalogue import PLANS
from bench.lives.reference.books import Account, Books, Credit, Reversal, Sale, unused
from bench.lives.reference.dates import Date, Span
from bench.lives.reference.money import WHOLE, charges
from bench.lives.reference.schedule import Bill, Schedule
from bench.lives.reference.terms import Terms, changed, first_terms, item_of, minor
from bench.lives.trace import MINIMUM, Figures, Happened, Json, Key, Line, Order

COVERED = ("paid", "pending", "manual", "waived", "credited")
OVERDUE = ("past_due", "on_hold")
ENDED = ("cancelled", "expired")
STATUSES = ("trialing", "active", "paused", *OVERDUE, *ENDED)
FOREVER = datetime.max.replace(tzinfo=UTC)
IMPORTED: Key = (0, 0)


@dataclass
class Payment:
    amount: int
    state: str = "open"
    paid_instead: int = 0


@dataclass
class Refund:
    attempt: int
    reversal: Reversal
    has_failed: bool = False


@dataclass
class Change:
    scheduled: Terms | None
    credited: Span
    starts_period: bool


@dataclass(eq=False)
class Cycle:
    key: Key
    bill: Bill
    status: str = "open"
    has_begun: bool = False
    change: Change | None = None
    account: Account = field(default_factory=Account)
    payments: dict[int, Payment] = field(default_factory=dict)
    marked_paid: int = 0
    refunds: list[Refund] = field(default_factory=list)
    forgives_time: bool = True
    last_charge: int = 0
    was_missed: bool = False
    credit_lines: int = 0

    @property
    def has_order(self) -> bool:
        return self.account.period is not None


class Reference:
    def __init__(self, setup: Json) -> None:
        self.given: Json = setup.get("signup") or setup["import"]
        self.catches_up = setup["policy"].get("catch_up") == "all"
        self.books = Books(self.given.get("carried", 0))
        self.minimum = MINIMUM[self.given["payment_method"]["gateway"]]
        self.cycles: dict[Key, Cycle] = {}
        self.status = "scheduled"
        self.paused_until: datetime | None = None
        self.last_decline: str | None = None
        self.awaits_method = False
        self.is_dormant = "import" in setup
        self.is_cancelling = self.is_revoked = False

    def take(self, happened: Happened) -> Figures:
        self.now, self.event, self.happened = happened.at, happened.event, happened
        self.orders: dict[Key, Order] = {}
        self.refunds: dict[tuple[Key, int], int] = {}
        self.is_late = False
        kind = self.event["type"]
        if first := getattr(self, f"_before_{kind}", None):
            first()
        for entry, key in happened.timeline:
            self._follow(entry, key)
        for key, status in happened.cycles.items():
            if key in self.cycles:
                self.cycles[key].status = status
        if then := getattr(self, f"_after_{kind}", None):
            then()
        self.status = happened.status
        attempts = {each: self._attempt(*each) for each in happened.attempts}
        self._write_off_small_debt()
        return Figures(
            self.orders,
            attempts,
            self.refunds,
            self.books.balance,
            sum(cycle.account.owed for cycle in self.cycles.values()),
            self.books.tax,
            self._paid_through(),
            None if self.status in ENDED else self.schedule.due.at,
        )

    # Beginnings

    def _set_up(self, given: Json, due_at: datetime) -> None:
        zone, terms = ZoneInfo(self.given.get("timezone", "UTC")), first_terms(given)
        shipping = item_of(given["shipping"], terms.currency) if "shipping" in given else None
        self.schedule = Schedule(zone, terms, shipping, Date.of(due_at, zone), end_at=given.get("end_at"))

    def _before_signup(self) -> None:
        given = self.given
        self._set_up(given, self.now)
        lines = given.get("lines", [given])
        self.own_rate = self.schedule.terms.shared_rate if all("tax_rate" in line for line in lines) else None
        method = given["payment_method"]
        self.awaits_method = method["gateway"] != "manual" and "token" not in method
        self._start(given.get("start_at", self.now))

    def _start(self, at: datetime) -> None:
        trial = self.given.get("trial_days", PLANS.get(self.given.get("plan", ""), {}).get("trial_days"))
        self.schedule.start_at(at)
        if trial and self.given["first_cycle"] != "paid":
            self.schedule.due = self.schedule.due.plus_days(trial)

    def _before_open_page(self) -> None:
        if self.awaits_method and self.status == "scheduled" and not self.schedule.cycles_begun:
            self._start(max(self.now, self.given.get("start_at", self.now)))

    def _before_set_method(self) -> None:
        self.minimum = MINIMUM[self.event["payment_method"]["gateway"]]
        self._before_open_page()
        self.is_revoked = False
        self.awaits_method = False

    def _before_import(self) -> None:
        self._set_up(self.given["terms"], self.given["next_due_at"])
        schedule, terms, end = self.schedule, self.schedule.terms, self.schedule.due
        self.status = self.given.get("status", "active")
        self.own_rate = terms.shared_rate or None
        if self.status != "trialing":
            schedule.has_fee_to_come = False
            period = Span(min(self.now, end.plus(terms.interval, -1).at), end.at)
            lines = charges(terms.items, WHOLE, terms.coupon)
            bill = Bill(terms, period, end, WHOLE, terms.coupon, lines)
            cycle = self.cycles[IMPORTED] = Cycle(IMPORTED, bill, "paid", has_begun=True)
            cycle.account = Account(period, [Sale(line, line.net, line.tax) for line in lines])

    def _before_activate(self) -> None:
        schedule, self.is_dormant = self.schedule, False
        if schedule.due.at > self.now:
            return
        if self.event.get("past_due") == "skip" and self.status not in ("paused", "on_hold") and self.given["terms"].get("end_at", FOREVER) > self.now and not self.is_cancelling and not self.is_revoked:
            while schedule.due.at <= self.now:
                schedule.skip()
        else:
            schedule.start_at(self.now)

    # The timeline

    def _follow(self, entry: str, key: Key | None) -> None:
        if key is None:
            if entry.removeprefix("subscription.") in STATUSES:
                self._become(entry.removeprefix("subscription."))
            return
        match entry:
            case "cycle.opened" if not key[1]:
                self._open(key)
            case "cycle.skipped":
                self.schedule.skip()
                if key in self.cycles:
                    self.cycles[key].status = "skipped"
            case "cycle.missed":
                self._miss(key)
            case "payment.declined":
                if self.happened.cycles.get(key) in ("unpaid", "missed"):
                    self._begin(self.cycles[key])
            case "cycle.paid" | "cycle.pending" | "cycle.manual":
                self._cover(self.cycles[key])
            case "cycle.waived":
                self._waive(self.cycles[key])

    def _open(self, key: Key) -> None:
        cycle = self.cycles.get(key)
        if cycle is None:
            cycle = self.cycles[key] = Cycle(key, self.schedule.next_bill())
        elif not cycle.has_begun:
            cycle.bill = self.schedule.next_bill()
        cycle.last_charge = self._charge(cycle)
        if self.happened.cycles.get(key) == "unpaid":
            self._begin(cycle)

    def _miss(self, key: Key) -> None:
        cycle = self.cycles.get(key)
        if cycle is None or not cycle.has_begun:
            bill = self.schedule.next_bill(missed=True)
            cycle = self.cycles.setdefault(key, Cycle(key, bill))
            cycle.bill = bill
            self._begin(cycle)
        else:
            bill = cycle.bill
            bill.coupon = self.schedule.coupon(bill.terms, missed=True)
            rest = [charge for charge in bill.charges if charge.kind == "shipping"]
            bill.charges = charges(bill.terms.items, bill.share, bill.coupon) + rest
        cycle.status, cycle.was_missed, cycle.last_charge = "missed", True, cycle.bill.total

    def _begin(self, cycle: Cycle) -> None:
        if not cycle.has_begun and not cycle.change:
            self.schedule.begin(cycle.bill)
        cycle.has_begun = True

    def _become(self, status: str) -> None:
        was = self.status
        if status in ("active", "trialing", "paused"):
            if was == "paused":
                at = min(self.paused_until or self.now, self.now)
                if self.schedule.due.at < at:
                    self.schedule.restart(at, is_recovery=False)
            elif (was in OVERDUE or (was == "scheduled" and self.last_decline)) and self.event["type"] != "activate" and not self.schedule.is_over:
                self._recover()
        self.status = status
        if status not in OVERDUE:
            self.last_decline = None

    @property
    def _bills_in_turn(self) -> bool:
        return self.catches_up and self.last_decline == "config" and self.status == "past_due"

    def _recover(self) -> None:
        if self.schedule.due.at <= self.now and not self._bills_in_turn:
            self.schedule.restart(self.now, is_recovery=True)

    # Payments

    def _cycle(self, named: Json) -> Cycle:
        return self.cycles[named["cycle"], named.get("change", 0)]

    def _ticket(self) -> tuple[Cycle, Payment]:
        ticket = self.event.get("ticket", self.event)
        cycle = self._cycle(ticket)
        return cycle, cycle.payments[ticket["attempt"]]

    def _charge(self, cycle: Cycle) -> int:
        if cycle.has_order:
            return max(0, cycle.account.owed)
        return max(0, cycle.bill.total - self.books.balance_after(self._credits(cycle)))

    def _attempt(self, key: Key, number: int) -> int:
        cycle = self.cycles[key]
        cycle.payments[number] = Payment(self._charge(cycle))
        cycle.last_charge = cycle.payments[number].amount
        return cycle.payments[number].amount

    def _set_state(self, cycle: Cycle, payment: Payment, state: str) -> None:
        was, payment.state, account = payment.state, state, cycle.account
        self.is_late = was == "failed"
        account.pending += payment.amount * ((state == "pending") - (was == "pending"))
        if state == "paid" and was != "paid":
            self.books.receive(account, payment.amount)
        elif was == "paid" and state != "paid":
            account.owed += payment.amount
        if state in ("failed", "lost") and was not in ("open", "failed"):
            self.books.take_balance_back(account)

    def _before_answered(self) -> None:
        answer = self.event["answer"]
        if answer is None:
            return
        cycle, payment = self._ticket()
        outcome = answer["outcome"]
        if outcome == "declined":
            self.last_decline = answer["decline"]["decline_class"]
        if "saved_method" in answer and ("subscription.method_changed", None) in self.happened.timeline:
            self.minimum = MINIMUM[answer["saved_method"]["gateway"]]
        self._set_state(cycle, payment, outcome if outcome in ("paid", "pending") else "failed")

    _before_checked = _before_answered

    def _before_settle(self) -> None:
        self._set_state(*self._ticket(), "paid" if self.event["outcome"] == "paid" else "failed")

    def _before_reversed(self) -> None:
        if bounce := self.event["bounce"]:
            self.last_decline = bounce["decline_class"]
        self._set_state(*self._ticket(), "failed" if bounce else "disputed")

    def _before_dispute_ended(self) -> None:
        self._end_dispute(*self._ticket())

    def _before_dispute(self) -> None:
        cycle = self._cycle(self.event)
        disputed = [p for p in cycle.payments.values() if p.state in ("disputed", "lost")]
        self._end_dispute(cycle, disputed[-1])

    def _end_dispute(self, cycle: Cycle, payment: Payment) -> None:
        if self.event["outcome"] == "lost":
            self._set_state(cycle, payment, "lost")
        elif payment.state != "paid":
            cycle.account.owed += payment.paid_instead
            cycle.marked_paid, payment.paid_instead = cycle.marked_paid - payment.paid_instead, 0
            self._set_state(cycle, payment, "paid")

    def _cover(self, cycle: Cycle) -> None:
        """The cycle is paid, pending or manual."""
        kind, account = self.event["type"], cycle.account
        is_manual = ("cycle.manual", cycle.key) in self.happened.timeline
        is_marked = kind == "mark_paid" or (kind == "signup" and not is_manual)
        has_answer = self.event.get("answer") or kind == "settle"
        passed = None
        if not cycle.has_order:
            if not cycle.has_begun and not cycle.change and kind != "signup":
                cycle.bill = self._bill_when_paid(cycle)
            self._begin(cycle)
            passed = self._move(cycle)
            asked = self._charge(cycle) if is_manual or is_marked else 0
            if is_marked:
                asked = cycle.last_charge
            self._order(cycle, self._ticket()[1].amount if has_answer else asked)
        if is_marked:
            cycle.marked_paid += (amount := max(0, account.owed))
            self.books.receive(account, amount)
            for payment in cycle.payments.values():
                if payment.state in ("disputed", "lost"):
                    payment.paid_instead += amount
                    break
        elif not is_manual:
            self.books.carry(account)
        for credit in unused(account, passed) if passed else ():
            self.books.credit(credit)
            self.orders[cycle.key].lines.append(Line("unused_time", -credit.net, -credit.tax))

    def _bill_when_paid(self, cycle: Cycle) -> Bill:
        return self.schedule.next_bill() if self.is_late and self.status not in ENDED else cycle.bill

    def _move(self, cycle: Cycle) -> Span | None:
        """Moves a cycle that is paid late, and gives the part of its period to be credited."""
        bill, schedule = cycle.bill, self.schedule
        latest = max(key for key in self.cycles if not key[1])
        if cycle.key != latest or cycle.status != "unpaid" or self.now < bill.period.start or self._bills_in_turn:
            return None
        is_held = self.status in ("on_hold", "scheduled")
        terms = bill.terms
        if not terms.billing_day and not terms.is_rental:
            if is_held or (self.status == "past_due" and self.now >= bill.period.end):
                bill.then = schedule.date(self.now).plus(terms.interval)
                bill.period = Span(self.now, bill.then.at)
                schedule.go_on_from(bill.then)
        elif is_held:
            while bill.then.at <= self.now and not bill.leads_up:
                bill.then = bill.then.plus(terms.interval)
                bill.period = Span(bill.period.end, bill.then.at)
                schedule.go_on_from(bill.then)
            if not terms.is_rental:
                return Span(bill.period.start, self.now)
        return None

    def _order(self, cycle: Cycle, asked: int) -> None:
        bill, credits = cycle.bill, self._credits(cycle)
        for credit in credits:
            self.books.credit(credit)
        cycle.credit_lines = len(credits)
        self.books.place(cycle.account, bill.period, bill.charges, asked)
        lines = [Line(charge.kind, charge.net, charge.tax) for charge in bill.charges]
        lines += [Line("unused_time", -credit.net, -credit.tax) for credit in credits]
        self.orders[cycle.key] = Order(*bill.period, lines)
        if change := cycle.change:
            self.schedule.adopt(bill.terms)
            self.schedule.scheduled = change.scheduled
            if change.starts_period:
                self.schedule.go_on_from(bill.then)
                self.schedule.periods_billed += 1
        elif not cycle.was_missed:
            self.schedule.periods_billed += 1

    def _waive(self, cycle: Cycle) -> None:
        cycle.forgives_time = self.status not in ENDED
        if cycle.has_order:
            self.books.waive(cycle.account)
        else:
            self.books.debt -= min(self.books.debt, max(0, cycle.last_charge - cycle.bill.total))
            self.schedule.periods_billed += not cycle.was_missed

    def _write_off_small_debt(self) -> None:
        if self.status in ENDED and not self.is_dormant and 0 < -self.books.balance < self.minimum:
            payments = (p for cycle in self.cycles.values() for p in cycle.payments.values())
            if not any(payment.state in ("open", "pending") for payment in payments):
                self.books.debt += self.books.balance

    def _paid_through(self) -> datetime | None:
        through = None
        for key in sorted(self.cycles):
            cycle = self.cycles[key]
            if cycle.change and not (cycle.has_order and cycle.change.starts_period):
                continue
            is_paid = cycle.status in ("paid", "credited") or (cycle.status == "waived" and cycle.forgives_time)
            if is_paid:
                through = cycle.bill.period.end
            elif cycle.change and through:
                through = min(through, cycle.bill.period.start)
        return through

    # Refunds

    def _before_refund(self) -> None:
        event, cycle = self.event, self._cycle(self.event)
        standing = {n: p.amount for n, p in cycle.payments.items() if p.state == "paid"}
        refunds = [refund for refund in cycle.refunds if not refund.has_failed]
        standing[0] = cycle.marked_paid
        held = sum(standing.values()) - sum(refund.reversal.amount for refund in refunds)
        for refund in refunds:
            if refund.attempt in standing:
                standing[refund.attempt] -= refund.reversal.amount
        attempt = max((number for number in standing if standing[number] > 0), default=0)
        left = min(standing[attempt], held)
        sale = None
        if "line" in event:
            sale = cycle.account.sales[event["line"] - 1 - cycle.credit_lines]
            left = min(left, sale.net + sale.tax)
        amount = minor(event["amount"], self.schedule.terms.currency) if "amount" in event else left
        self._refund(cycle, attempt, min(amount, left), sale)

    def _refund(self, cycle: Cycle, attempt: int, amount: int, sale: Sale | None) -> None:
        cycle.refunds.append(Refund(attempt, self.books.refund(cycle.account, amount, sale)))
        self.refunds[cycle.key, len(cycle.refunds)] = amount

    def _before_refund_reported(self) -> None:
        event, cycle = self.event, self._cycle(self.event["ticket"])
        if event["refund"] is None:
            self._refund(cycle, event["ticket"]["attempt"], event["amount"], None)
        elif event["status"] == "failed":
            self._fail_refund(cycle, event["refund"])

    def _before_settle_refund(self) -> None:
        if self.event["outcome"] == "failed":
            self._fail_refund(self._cycle(self.event), self.event["refund"])

    def _fail_refund(self, cycle: Cycle, number: int) -> None:
        refund = cycle.refunds[number - 1]
        if not refund.has_failed:
            refund.has_failed = True
            self.books.undo(cycle.account, refund.reversal)

    # Commands

    def _after_cancel(self) -> None:
        self.is_cancelling = not self.event.get("undo")

    def _after_mandate_revoked(self) -> None:
        self.is_revoked = True

    def _after_pause(self) -> None:
        self.paused_until = self.event.get("until")

    def _after_reschedule(self) -> None:
        self.schedule.go_on_from(self.schedule.date(self.event["to"]))

    def _after_reprice(self) -> None:
        currency = self.schedule.terms.currency
        prices = [minor(price, currency) for price in self.event["unit_prices"]]
        self.schedule.reprice(prices, self.now)

    def _after_update(self) -> None:
        schedule = self.schedule
        if shipping := self.event.get("shipping"):
            schedule.shipping = item_of(shipping, schedule.terms.currency)
        if rates := [Fraction(rate) for rate in self.event.get("tax_rates", ())]:
            self.own_rate = rates[0] if len(set(rates)) == 1 else self.own_rate
            schedule.terms = schedule.terms.taxed(rates)
            schedule.scheduled = schedule.scheduled and schedule.scheduled.taxed(rates)

    def _after_change(self) -> None:
        event, schedule = self.event, self.schedule
        old, waiting = schedule.terms, schedule.scheduled
        new = later = changed(old, event, self.own_rate)
        if waiting and not event.keys() & {"plan", "lines"}:
            later = changed(waiting, event, self.own_rate)
        elif waiting and new != old and waiting.quantity != old.quantity:
            later = changed(old, event, self.own_rate, waiting.quantity)
        covered = [cycle for cycle in self.cycles.values() if cycle.status in COVERED and (not cycle.change or cycle.change.starts_period)]
        running = max(covered, key=lambda cycle: cycle.key, default=None)
        when, starts_period = event.get("when"), new.rhythm != old.rhythm
        is_goods = new.goods != old.goods or (old.has_goods and starts_period)
        scheduled = None if later == new else later
        if running is None and new != old:
            schedule.adopt(new)
            schedule.scheduled = scheduled
            schedule.is_fresh |= starts_period
        elif (
            new == old
            or running is None
            or is_goods
            or self.status == "paused"
            or not running.bill.period.start <= self.now < min(running.bill.period.end, schedule.due.at)
            or when == "period_end"
            or (new.cost < old.cost and when != "now")
        ):
            schedule.scheduled = None if later == old else later
        else:
            self._open_change(new, scheduled, running.bill)

    def _open_change(self, terms: Terms, scheduled: Terms | None, running: Bill) -> None:
        schedule = self.schedule
        if starts_period := terms.rhythm != schedule.terms.rhythm:
            then, share = schedule.first_period(terms, schedule.date(self.now))
            period, credited = Span(self.now, then.at), Span(self.now, FOREVER)
            coupon = schedule.coupon(terms)
        else:
            period = credited = Span(self.now, min(running.period.end, schedule.due.at))
            then, share = schedule.due, running.share * period.share_of(running.period)
            coupon = running.coupon
        services = [item for item in terms.items if not item.ships]
        bill = Bill(terms, period, then, share, coupon, charges(services, share, coupon))
        change = Change(scheduled, credited, starts_period)
        for entry, key in self.happened.timeline:
            if entry == "cycle.opened" and key:
                self.cycles[key] = Cycle(key, bill, change=change)

    def _credits(self, cycle: Cycle) -> list[Credit]:
        if cycle.change is None:
            return []
        running = [each for each in self.cycles.values() if each.key[0] == cycle.key[0]]
        return [credit for each in running for credit in unused(each.account, cycle.change.credited)]
