"""What the gateway counted in the demo's year, beside what the books say."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from duely.billing.values import Value
from duely.operations.reports.month_end import Sheet, records_of
from duely.operations.reports.periods import Period
from duely.operations.services import Services


class Tally(Value):
    """From the sandbox's own record, which owes nothing to the ledger."""

    paid: int
    declined: int
    cycles_charged_twice: int

    @classmethod
    def of(cls, charges: Sequence[Mapping[str, Any]]) -> "Tally":
        paid = Counter((c["subscription"], c["cycle"]) for c in charges if c["outcome"] == "paid")
        return cls(
            paid=paid.total(),
            declined=sum(charge["outcome"] == "declined" for charge in charges),
            cycles_charged_twice=sum(count > 1 for count in paid.values()),
        )


class Takings(Value):
    """The money that the gateway holds, by currency."""

    by_the_gateway: dict[str, Decimal]
    by_the_journal: dict[str, Decimal]

    @classmethod
    async def of(
        cls, charges: Sequence[Mapping[str, Any]], services: Services, start: datetime
    ) -> "Takings":
        held: dict[str, Decimal] = defaultdict(Decimal)
        for charge in charges:
            held[charge["currency"]] += Decimal(charge["held"])
        booked: dict[str, Decimal] = defaultdict(Decimal)
        year = Period(since=start.date(), until=datetime.now(UTC).date())
        async for row in records_of(services, Sheet.JOURNAL, year):
            if str(row["account"]).startswith("gateway:"):
                debit, credit = (Decimal(str(row[side])) for side in ("debit", "credit"))
                booked[str(row["currency"])] += debit - credit
        return cls(by_the_gateway=held, by_the_journal=booked)
