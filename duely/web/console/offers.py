"""The buttons of a subscription's page. A command is offered if the rules would take it now."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from duely import real_time
from duely.billing import commands
from duely.billing.calendar import local
from duely.billing.orders.cycle import Cycle, CycleStatus
from duely.billing.payments.methods import MANUAL, Rail
from duely.operations.subscriptions.projection import Projection
from duely.web.console import buttons
from duely.web.console.activation import activation_button
from duely.web.console.buttons import Button, Input, command_button, command_path
from duely.web.console.rendering import day, money


class Offers:
    def __init__(self, projection: Projection, plans: Sequence[str]) -> None:
        self.projection, self.plans = projection, plans
        self.subscription = projection.subscription
        self.id = self.subscription.id

    def main(self) -> Iterator[Button]:
        yield from self._collecting()
        yield from self._schedule()
        yield from self._ending()
        if self.subscription.clock.is_test:
            yield from self._if_allowed(
                "Advance clock",
                commands.Advance(days=30),
                explains="Moves the test clock, and does all that falls due on the way.",
                inputs=(Input("days", "Days", "number", 30),),
            )

    def terms(self) -> Iterator[Button]:
        if self.projection.allows(commands.Change):
            yield self._change_plan()
        if self.projection.allows(commands.Reprice):
            yield Button(
                "Reprice",
                command_path(self.id, commands.Reprice),
                explains="For later renewals. The customer gets notice of a rise before it "
                "applies.",
                inputs=tuple(
                    Input(f"unit_prices.{index}", line.name, value=line.unit_price)
                    for index, line in enumerate(self.subscription.terms.lines)
                ),
            )

    def details(self) -> Iterator[Button]:
        subscription, customer = self.subscription, self.subscription.customer
        if self.projection.allows(commands.Update):
            yield Button(
                "Edit details",
                command_path(self.id, commands.Update),
                explains="Later orders and mail use these. Past orders stay as they are.",
                inputs=(
                    Input("name", "Name", value=customer.name, required=False),
                    Input("email", "E-mail", "email", customer.email),
                ),
            )
        if self.projection.allows(commands.SetMethod):
            yield self._set_method()
        if not (subscription.has_ended or subscription.dormant):
            yield self._link("portal")
        yield from self._if_allowed(
            "End all links",
            commands.EndLinks(),
            explains="Every link so far stops working. The customer can ask for a new one.",
        )

    def custody(self) -> Iterator[Button]:
        if self.subscription.terms.rental and self.subscription.custody.is_out:
            yield from self._if_allowed("Mark returned", commands.TakeBack())
        elif self.subscription.terms.rental:
            yield from self._if_allowed("Mark handed out", commands.HandOut())

    def credits(self) -> Iterator[Button]:
        inputs = (Input("credits", "Credits", "number"), Input("source", "What for"))
        for label, verb in (("Grant credits", "grant"), ("Spend credits", "spend")):
            explains = "The balance is the customer's, over all of their subscriptions."
            yield Button(label, f"/subscriptions/{self.id}/credits/{verb}", {}, explains, inputs)

    def of_cycle(self, cycle: Cycle) -> Iterator[Button]:
        ticket = cycle.ticket()
        if cycle.is_live or cycle.status is CycleStatus.MISSED:
            with_cycle = self.subscription.model_copy()
            if not with_cycle.cycle(*cycle.key):
                with_cycle.keep(cycle)
            projection = replace(self.projection, subscription=with_cycle)
            billing = [buttons.bill_missed] if cycle.status is CycleStatus.MISSED else []
            for make in (*billing, buttons.mark_paid, buttons.waive):
                command, button = make(self.id, ticket)
                if projection.after(command):
                    yield button
        yield from buttons.end_dispute(self.id, cycle)
        yield from buttons.refunds(self.id, cycle)

    def _collecting(self) -> Iterator[Button]:
        subscription = self.subscription
        overdue = subscription.overdue_cycle
        is_disputed = overdue is not None and overdue.is_disputed
        if cycle := overdue or self.projection.next_payment:
            total = money(cycle.due.minor, cycle.bill.currency)
            does = "Orders" if subscription.method.is_manual else "Charges the saved method"
            yield from self._if_allowed(
                f"Charge {cycle.label} now",
                commands.RenewNow(cycle=cycle.number),
                explains=f"{does} {total} for {cycle.label}. Later dates stay as they are.",
                tone="primary" if cycle.is_overdue else "plain",
            )
        if subscription.dormant:
            if not subscription.has_ended:
                yield activation_button(self.id)
        elif self.projection.awaits_method:
            yield self._link("checkout")
        elif subscription.arrears and self.projection.has_hosted_page and not is_disputed:
            yield self._link("recovery")

    def _schedule(self) -> Iterator[Button]:
        subscription = self.subscription
        zone, number = subscription.timezone, subscription.next_cycle
        if subscription.pause:
            explains = "If the paid period is over, a new one starts and is charged now."
            yield from self._if_allowed("Resume", commands.Resume(), explains=explains)
        else:
            yield from self._if_allowed(
                "Pause",
                commands.Pause(),
                explains="Stops billing until the date, or until someone resumes it.",
                inputs=(Input("until", f"Until ({zone})", "datetime-local", required=False),),
            )
        for skipped in sorted(subscription.skips):
            undo = commands.Skip(cycle=skipped, undo=True)
            yield from self._if_allowed(f"Undo skip of cycle {skipped}", undo)
        if number not in subscription.skips:
            explains = f"Passes over the renewal of {day(subscription.next_due_at, zone)} unbilled."
            skip = commands.Skip(cycle=number)
            yield from self._if_allowed(f"Skip cycle {number}", skip, explains=explains)
        now = subscription.clock.reading(real_time.now())
        later = subscription.days_after(max(subscription.next_due_at, now), 1)
        due = f"{local(subscription.next_due_at, zone):%Y-%m-%dT%H:%M}"
        yield from self._if_allowed(
            f"Reschedule cycle {number}",
            commands.Reschedule(cycle=number, to=later),
            explains="Moves its due date, and every later one with it.",
            inputs=(Input("to", f"Due ({zone})", "datetime-local", due),),
        )

    def _ending(self) -> Iterator[Button]:
        yield from self._if_allowed("Undo cancellation", commands.Cancel(undo=True))
        cancelled = self.projection.after(commands.Cancel())
        after = cancelled and cancelled.subscription
        if after and after.cancelling and not self.subscription.cancelling:
            ends_on = day(after.entitled_until, after.timezone)
            explains = f"It runs until {ends_on} and is not renewed. This can be undone until then."
            yield command_button(
                self.id, "Cancel at period end", commands.Cancel(), explains=explains
            )
        yield from self._if_allowed(
            "Cancel now",
            commands.Cancel(now=True),
            explains="Ends it at once and stops all retries. Nothing is refunded, and this "
            "cannot be undone.",
            tone="danger",
        )

    def _change_plan(self) -> Button:
        plans = {"": "Keep"} | {plan: plan for plan in self.plans}
        when = {"": "Upgrade now, downgrade later", "now": "Now", "period_end": "At period end"}
        return Button(
            "Change plan",
            f"/subscriptions/{self.id}/change",
            explains="Fill in what changes. The next page shows what it would cost.",
            inputs=(
                *([Input("plan", "Plan", required=False, choices=plans)] if self.plans else []),
                Input("quantity", "Quantity", "number", required=False),
                Input("interval", "Interval, such as 3 months", required=False),
                Input("when", "When", required=False, choices=when),
            ),
            method="get",
        )

    def _set_method(self) -> Button:
        method = self.subscription.method
        gateways = {name: name for name in (*self.projection.services.settings.gateways, MANUAL)}
        rails = {rail: rail for rail in get_args(Rail)}
        return Button(
            "Set payment method",
            command_path(self.id, commands.SetMethod),
            explains="Give the gateway's token, never a card number. An overdue cycle is "
            "charged to it at once.",
            inputs=(
                Input("payment_method.gateway", "Gateway", value=method.gateway, choices=gateways),
                Input("payment_method.customer", "Customer", value=method.customer, required=False),
                Input("payment_method.token", "Token", required=False),
                Input("payment_method.rail", "Kind", value=method.rail, choices=rails),
                Input("payment_method.mandate", "Mandate", required=False),
            ),
        )

    def _link(self, purpose: str) -> Button:
        explains = f"Mails it to {self.subscription.customer.email}, at most once in five minutes."
        path = f"/subscriptions/{self.id}/links/{purpose}"
        return Button(f"Send {purpose} link", path, explains=explains)

    def _if_allowed(self, label: str, command: commands.Command, **looks: Any) -> Iterator[Button]:
        if self.projection.after(command):
            yield command_button(self.id, label, command, **looks)
