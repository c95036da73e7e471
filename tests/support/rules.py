"""Plays stories on the pure rules, standing in for the workflow and the gateway."""

from dataclasses import replace
from datetime import datetime

from duely.billing import events
from duely.billing.answers import Decline, Declined, Paid
from duely.billing.books.audit import discrepancies
from duely.billing.commands import read_command
from duely.billing.decide import decide, sign_up
from duely.billing.effects import Book, Entry, PlaceOrder, RaiseAlert
from duely.billing.errors import checked
from duely.billing.policy import Policy
from duely.billing.subscriptions.signup import Signup
from duely.billing.timers import steps
from duely.billing.timers.agenda import timer_for
from duely.billing.unit_of_work import Context
from tests.support.signups import signup

PAID = Paid(gateway_id="pay_1")


def declined(decline_class, code=None, **advice):
    return Declined(
        decline=Decline(decline_class=decline_class, code=code or decline_class, **advice)
    )


def moment(text):
    """'2027-04-01' is that day at 09:00 UTC."""
    return datetime.fromisoformat(text if "T" in text else f"{text}T09:00:00Z")


class Scenario:
    """Monthly at 20.00 EUR from 1 March 2027. The gateway gives `answers` in turn, then `usual`."""

    def __init__(self, *answers, usual=PAID, policy=None, facts=None, now=None, **changes):
        self.answers, self.usual = list(answers), usual
        self.context = Context(
            checked(Policy, policy or {}),
            minimum=lambda gateway, currency: 50 if gateway == "stripe" else 1,
            check_chargeable=lambda method, amount: None,
            **facts or {},
        )
        self.effects, self.charges, self._in_flight = [], [], False
        request = checked(Signup, signup(**{"test_clock": False} | changes))
        self.now = moment(now) if now else request.start_at
        self._take(sign_up(request, self.context, self.now))
        self._collect()

    def learn(self, **facts):
        self.context = replace(self.context, **facts)

    def happen(self, event):
        self._take(decide(self.subscription, event, self.context, self.now))
        self._collect()
        return self

    def command(self, type, **fields):
        return self.happen(read_command({"type": type, **fields}))

    def until(self, when):
        """Lets time pass, firing each timer at its instant."""
        end = moment(when) if isinstance(when, str) else when
        while (at := self.standing.wake_at) and at <= end and not self.subscription.collection:
            self.now = max(self.now, at)
            before = self.subscription
            self.happen(self._timer_event())
            unchanged = self.subscription.model_copy(update={"revision": before.revision}) == before
            assert not unchanged, "a timer that changes nothing would fire for ever"
        self.now = max(self.now, end)
        return self

    def after_outage_until(self, when):
        self.now = moment(when)
        return self.until(when)

    @property
    def status(self):
        return self.subscription.status

    @property
    def next_day(self):
        return f"{self.standing.next_action_at:%Y-%m-%d}"

    @property
    def days_charged(self):
        return [f"{at:%m-%d}" for at, _, _ in self.charges]

    @property
    def amounts_paid(self):
        return [amount for _, amount, outcome in self.charges if outcome == "paid"]

    @property
    def cycle_statuses(self):
        return [cycle.status for cycle in self.subscription.cycles if not cycle.change]

    @property
    def orders(self):
        return [effect.cycle for effect in self.effects if isinstance(effect, PlaceOrder)]

    @property
    def alerts(self):
        return [effect.kind for effect in self.effects if isinstance(effect, RaiseAlert)]

    @property
    def journal(self):
        return [p for effect in self.effects if isinstance(effect, Book) for p in effect.postings]

    def entries(self, kind):
        return [e for e in self.effects if isinstance(e, Entry) and e.kind == kind]

    def _timer_event(self):
        chore, step = self.standing.chore, self.standing.step
        if not (chore and chore.at == self.standing.wake_at):
            return timer_for(step)
        if isinstance(chore, steps.Check):
            return events.Checked(ticket=chore.ticket, answer=None)
        return events.ChoreDue()

    def _take(self, decision):
        self.subscription, self.standing = decision.subscription, decision.standing
        self.effects += decision.effects
        assert not list(discrepancies(self.subscription, self.journal))

    def _collect(self):
        """An answer of None leaves the charge in flight, until `answer` is called."""
        if self.subscription.collection is None or self._in_flight:
            return
        if self.subscription.collection.ticket.attempt is None:
            self.answer(None)
        elif answer := self.answers.pop(0) if self.answers else self.usual:
            self.answer(answer)
        else:
            self._in_flight = True

    def answer(self, answer):
        self._in_flight = False
        ticket = self.subscription.collection.ticket
        if attempt := self.subscription.known_cycle(ticket).attempt(ticket.attempt):
            self.charges.append((self.now, attempt.amount, answer.outcome))
        return self.happen(events.Answered(ticket=ticket, answer=answer))


def at_renewal(*answers, **changes):
    """Paid at checkout on 1 February, so that the first answer is to cycle 2, on 1 March.

    Dunning needs this, since a declined signup is not retried.
    """
    paid_before = {"first_cycle": "paid", "start_at": "2027-02-01T09:00:00Z"}
    scenario = Scenario(*answers, **paid_before | changes)
    return scenario.until(scenario.subscription.next_due_at)
