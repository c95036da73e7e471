"""Any order of commands, timers, outages and gateway answers keeps the promise."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from duely.billing import events
from duely.billing.answers import NotSent, Outcome, Pending
from duely.billing.errors import DuelyError
from duely.billing.orders.cycle import COVERED
from duely.billing.timers import steps
from tests.support.rules import PAID, Scenario, declined
from tests.support.signups import card

FINAL = [PAID, PAID, NotSent(reason="voided"), *map(declined, ["soft", "soft", "hard", "config"])]
ANSWERS = [
    *FINAL,
    Pending(gateway_id="pay_2", rail="sepa"),
    declined("action_required"),
    declined("revoked"),
]
HOSTED = {"payment_method": {"gateway": "stripe"}}
STARTS = [{}, {"first_cycle": "paid"}, {"trial_days": 5}, {"max_cycles": 3}, HOSTED]
days = st.sampled_from([0.01, 1, 3, 8, 31, 70])
picks = st.integers(0, 50)


def lines(price):
    return [{"name": "Membership", "unit_price": price}]


class AnyStory(RuleBasedStateMachine):
    @initialize(
        price=st.sampled_from(["20.00", "20.00", "0.30"]),
        interval=st.sampled_from(["1 month", "1 week"]),
        start=st.sampled_from(STARTS),
        dunning=st.sampled_from([{}, {"preset": "flat"}, {"final_action": "hold_then_cancel"}]),
        catch_up=st.sampled_from(["current", "all"]),
        manual_overdue=st.sampled_from(["alert", "hold"]),
    )
    def sign_up(self, price, interval, start, dunning, catch_up, manual_overdue):
        policy = {"dunning": dunning, "catch_up": catch_up, "manual_overdue": manual_overdue}
        self.scenario = Scenario(
            usual=None, lines=lines(price), interval=interval, policy=policy, **start
        )
        self.completed_runs, self.known_attempts = set(), set()

    @property
    def subscription(self):
        return self.scenario.subscription

    def attempts(self, condition):
        cycles = self.subscription.cycles
        return [cycle.ticket(a) for cycle in cycles for a in cycle.attempts if condition(a)]

    def command(self, type, **fields):
        with suppress(DuelyError):
            self.scenario.command(type, **fields)

    @rule(days=days)
    def time_passes(self, days):
        self.scenario.until(self.scenario.now + timedelta(seconds=int(days * 86_400)))

    @rule(days=days)
    def workers_are_down(self, days):
        self.scenario.now += timedelta(seconds=int(days * 86_400))

    @precondition(lambda self: self.subscription.collection)
    @rule(answer=st.sampled_from(ANSWERS), then=days)
    def the_gateway_answers(self, answer, then):
        collect = self.scenario.standing.step.collect
        run_id = (collect.ticket.cycle, collect.ticket.change, collect.round)
        assert run_id not in self.completed_runs, "Temporal would refuse this Cycle's ID"
        if answer.outcome in (Outcome.PAID, Outcome.PENDING):
            self.completed_runs.add(run_id)
        self.scenario.answer(answer)
        self.time_passes(then)

    @rule(pick=picks, answer=st.sampled_from(FINAL))
    def an_open_page_or_pending_payment_ends(self, pick, answer):
        if tickets := self.attempts(lambda attempt: attempt.check_at):
            self.scenario.happen(
                events.Answered(ticket=tickets[pick % len(tickets)], answer=answer)
            )

    @rule(pick=picks, bounce=st.sampled_from([None, declined("soft").decline]))
    def a_payment_is_taken_back(self, pick, bounce):
        if tickets := self.attempts(lambda attempt: attempt.holds_money):
            self.scenario.happen(
                events.Reversed(ticket=tickets[pick % len(tickets)], bounce=bounce)
            )

    @rule(type=st.sampled_from(["renew_now", "pause", "resume", "skip", "mark_paid", "open_page"]))
    def someone_asks(self, type):
        self.command(type)

    @rule(how=st.sampled_from([{}, {}, {"undo": True}, {"undo": True}, {"now": True}]))
    def someone_cancels(self, how):
        self.command("cancel", **how)

    @rule(
        type=st.sampled_from(["renew_now", "waive", "bill_missed", "mark_paid"]),
        back=st.integers(0, 3),
    )
    def staff_name_a_cycle(self, type, back):
        self.command(type, cycle=max(self.subscription.next_cycle - back, 1))

    @rule(method=st.sampled_from([card("pm_2"), card("pm_3"), card(), {"gateway": "manual"}]))
    def the_method_changes(self, method):
        self.command("set_method", payment_method=method)

    @rule(
        to=st.sampled_from(
            [{"lines": lines("10")}, {"lines": lines("40")}, {"interval": "2 weeks"}]
        ),
        when=st.sampled_from([None, "now", "period_end"]),
    )
    def the_plan_changes(self, to, when):
        self.command("change", **to, when=when)

    @rule(days=days)
    def someone_reschedules(self, days):
        self.command("reschedule", to=self.scenario.now + timedelta(days=days))

    @invariant()
    def no_attempt_opens_while_its_cycle_has_money_or_may_yet(self):
        for cycle in self.subscription.cycles:
            assert sum(attempt.is_open for attempt in cycle.attempts) <= 1
            for attempt in cycle.attempts:
                key = (cycle.number, cycle.change, attempt.number)
                if key not in self.known_attempts:
                    self.known_attempts.add(key)
                    assert cycle.payments == 0
                    assert not cycle.is_disputed
                    assert not self.subscription.has_ended or attempt.trigger == "request"
                    assert self.subscription.status != "paused" or attempt.trigger == "request"
            assert cycle.payments <= 1 or "double_charge" in self.scenario.alerts

    @invariant()
    def each_covered_cycle_has_one_order_and_the_amount_that_was_charged(self):
        ordered = Counter((cycle.number, cycle.change) for cycle in self.scenario.orders)
        assert set(ordered.values()) <= {1}
        for cycle in self.subscription.cycles:
            if cycle.status in COVERED:
                assert (cycle.number, cycle.change) in ordered
            for attempt in cycle.attempts:
                assert not attempt.holds_money or attempt.amount == cycle.bill.total.minor

    @invariant()
    def every_cycle_is_accounted_for(self):
        subscription = self.subscription
        renewals = [cycle for cycle in subscription.cycles if not cycle.change]
        assert [cycle.number for cycle in renewals] == list(range(1, len(renewals) + 1))
        assert len(renewals) >= subscription.next_cycle - 1
        for cycle in subscription.cycles:
            collection = subscription.collection
            is_collecting = collection and subscription.known_cycle(collection.ticket) is cycle
            if cycle.status == "open" and not (is_collecting or cycle.open_attempt):
                assert cycle.number == subscription.next_cycle and not cycle.change

    @invariant()
    def the_status_tells_the_truth(self):
        subscription = self.subscription
        if not subscription.has_ended:
            is_overdue = subscription.status in ("past_due", "on_hold")
            assert is_overdue == (subscription.overdue_cycle is not None) or subscription.hold

    @invariant()
    def something_is_always_going_to_happen(self):
        standing = self.scenario.standing
        match standing.step:
            case steps.OnHold() | steps.Paused():
                assert standing.status in ("on_hold", "paused")
            case steps.Ended(at=None):
                assert standing.chore or not self.attempts(lambda attempt: attempt.is_open)
            case steps.AwaitGateway():
                assert standing.step.collect or standing.chore
            case step:
                assert step.at is not None


TestAnyStory = AnyStory.TestCase
TestAnyStory.settings = settings(max_examples=120, stateful_step_count=40)
