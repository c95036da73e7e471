"""Everything that the rules know about one subscription."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from pydantic import BaseModel

from duely.billing import calendar
from duely.billing.answers import Decline
from duely.billing.calendar import Anchor, Unit
from duely.billing.effects import Movement
from duely.billing.errors import NotFound
from duely.billing.money import Amount
from duely.billing.orders.cycle import Cycle, Doubt, Ticket, Trigger
from duely.billing.payments.methods import PaymentMethod
from duely.billing.plans.terms import Terms
from duely.billing.policy import DunningPolicy, Policy
from duely.billing.subscriptions.customer import Address, Customer
from duely.billing.subscriptions.status import ENDED, RUNNING, Status
from duely.billing.values import EARLIEST, Value

EndReason = Literal["requested", "unpaid", "revoked", "incomplete", "completed"]


class Clock(Value):
    """A subscription's time: real time, plus an offset where it has a test clock."""

    is_test: bool = False
    offset: timedelta = timedelta(0)
    advancing_to: datetime | None = None

    def reading(self, real_now: datetime) -> datetime:
        return (real_now + self.offset).replace(microsecond=0)

    def real_time_of(self, moment: datetime) -> datetime:
        """A moment that the clock is being moved past is due at once."""
        if self.advancing_to and moment <= self.advancing_to:
            return EARLIEST
        return moment - self.offset


class Collection(BaseModel):
    """The one collection that is under way."""

    ticket: Ticket
    trigger: Trigger
    since: datetime
    resume_at: datetime | None = None


class Pause(Value):
    until: datetime | None = None


class Hold(Value):
    reason: str
    cancel_at: datetime | None = None


class PriceChange(Value):
    unit_prices: tuple[Amount, ...]
    from_at: datetime


class TermsBefore(Value):
    terms: Terms
    next_terms: Terms | None = None
    price_change: PriceChange | None = None
    anchor: Anchor


class Changing(Value):
    """The terms that apply if this plan change's charge succeeds."""

    change: int
    terms: Terms


class HeldCredit(Value):
    """What a cycle's time on hold came back as, where its period could not move."""

    ticket: Ticket
    amount: int


class Custody(BaseModel):
    """Where a rental's units are."""

    is_out: bool = False
    is_late: bool = False
    returned_late_at: datetime | None = None
    reserved_until: date | None = None
    """What the rules last asked for. Someone else's booking may have cut it short."""


class Granting(BaseModel):
    since: datetime
    every: Unit
    periods: int = 0


class Counted(Value):
    """What the subscription adds to monthly recurring revenue, and how it came to."""

    value: int
    after: Movement


class Subscription(BaseModel):
    id: str
    revision: int = 0
    status: Status = Status.SCHEDULED
    customer: Customer
    billing_address: Address | None = None
    shipping_address: Address | None = None
    metadata: dict[str, str] = {}
    terms: Terms
    timezone: str
    method: PaymentMethod
    clock: Clock = Clock()
    dormant: bool = False
    """Imported, and still the old system's to bill. Nothing happens until it is activated."""
    imported_from: str | None = None

    created_at: datetime
    start_at: datetime
    trial_days: int | None = None
    trial_ends_at: datetime | None = None
    anchor: Anchor
    next_cycle: int = 1
    skips: set[int] = set()
    cycles_ordered: int = 0
    """With those that were waived after a decline."""
    carried: int = 0
    """Minor units owed from earlier cycles or, if negative, credit against later ones."""
    held_credit: HeldCredit | None = None

    next_terms: Terms | None = None
    price_change: PriceChange | None = None
    terms_before: TermsBefore | None = None
    own_tax_rate: Decimal | None = None
    """Set by the shop for this customer, and kept from plan to plan."""
    changing: Changing | None = None
    changes: int = 0
    changed_at: datetime | None = None
    period_began_by_change: datetime | None = None
    """When a new interval last started a period of its own."""
    custody: Custody = Custody()
    granting: Granting | None = None
    counted: Counted | None = None

    paid_through: datetime | None = None
    covered_from: datetime | None = None
    covered_through: datetime | None = None
    """The latest period that is paid, pending or manual."""
    last_covered_at: datetime | None = None

    collection: Collection | None = None
    last_decline: Decline | None = None
    """How the latest collection ended, if it was declined."""
    barred: dict[str, Decline] = {}
    """Tokens that must not be tried again, with the decline that barred each."""
    doubt: Doubt | None = None
    first_round: int = 0
    """While in doubt, charges start here, clear of the workflow IDs of runs that were lost."""
    clear_from: int | None = None
    """The first cycle that the doubt does not touch, once that is known."""
    recent_charges: list[datetime] = []
    recent_failures: list[datetime] = []
    reminded: dict[str, str] = {}

    pause: Pause | None = None
    hold: Hold | None = None
    cancelling: EndReason | None = None
    ended_at: datetime | None = None
    end_reason: EndReason | None = None

    cycles: list[Cycle] = []
    """The live cycles and any that the event names, oldest first. The rest stay in the ledger."""

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED

    @property
    def is_renewing(self) -> bool:
        is_stopped = self.cancelling or self.dormant or self.method.is_missing
        return self.status in RUNNING and not is_stopped

    @property
    def bar(self) -> Decline | None:
        """The decline that forbids trying the present method again."""
        return self.barred.get(self.method.token or "")

    @property
    def overdue_cycle(self) -> Cycle | None:
        return next((cycle for cycle in self.cycles if cycle.is_overdue), None)

    @property
    def next_due_at(self) -> datetime:
        return self.due_at(self.next_cycle)

    @property
    def has_next_cycle(self) -> bool:
        limit, end_at = self.terms.max_cycles, self.terms.end_at
        within_count = limit is None or self.next_cycle <= limit
        return within_count and (end_at is None or self.next_due_at < end_at)

    @property
    def entitled_until(self) -> datetime:
        """The end of what the customer has paid for or been promised."""
        ends = (self.covered_through, self.trial_ends_at)
        return max((end for end in ends if end), default=EARLIEST)

    @property
    def ends_at(self) -> datetime | None:
        """When it will end if nobody steps in, once no renewal comes before that."""
        if self.cancelling:
            return self.entitled_until
        if not self.has_next_cycle:
            return self.next_due_at
        if self.pause and self.terms.end_at:
            return self.terms.end_at
        return None

    def dunning_policy(self, policy: Policy) -> DunningPolicy:
        return self.terms.dunning or policy.dunning

    def due_at(self, cycle: int) -> datetime:
        return calendar.due_at(self.anchor, self.terms.interval, self.timezone, cycle)

    def start_period(self, moment: datetime, cycle: int) -> None:
        """Moves the anchor so that this cycle starts then."""
        self.anchor = calendar.anchor_from(moment, cycle, self.terms.billing_day, self.timezone)

    def share_of_period(
        self, terms: Terms, start: datetime, end: datetime, *, since: datetime | None = None
    ) -> Fraction:
        """By the second. A short period before a shared billing day counts against a whole one."""
        whole_from = start
        anchor = calendar.anchor_from(end, 1, terms.billing_day, self.timezone)
        ends_on_billing_day = anchor.day and not anchor.stub_from
        if ends_on_billing_day:
            whole_from = min(start, calendar.due_at(anchor, terms.interval, self.timezone, 0))
        second = timedelta(seconds=1)
        return Fraction((end - (since or start)) // second, (end - whole_from) // second)

    def has_own_period(self, cycle: Cycle) -> bool:
        """A change of interval starts a period, which replaces those before it."""
        began_at = self.period_began_by_change
        if cycle.change:
            return cycle.period_start == began_at
        return began_at is None or began_at < cycle.period_start

    def days_after(self, moment: datetime, days: int) -> datetime:
        return calendar.days_after(moment, days, self.timezone)

    def spoken(self, moment: datetime) -> str:
        return calendar.spoken(moment, self.timezone)

    def cycle(self, number: int, change: int = 0) -> Cycle | None:
        return next((c for c in self.cycles if (c.number, c.change) == (number, change)), None)

    def known_cycle(self, ticket: Ticket) -> Cycle:
        if cycle := self.cycle(ticket.cycle, ticket.change):
            return cycle
        raise NotFound(f"{self.id} has no {ticket.label}")

    def keep(self, cycle: Cycle) -> Cycle:
        others = [c for c in self.cycles if (c.number, c.change) != (cycle.number, cycle.change)]
        self.cycles = sorted([*others, cycle], key=lambda c: (c.number, c.change))
        return cycle
