"""The numbers in the rules that a merchant can change."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from duely.billing.values import Value

Days = Annotated[int, Field(ge=1, le=365)]
Hours = Annotated[int, Field(ge=1, le=8760)]


def _listable(name: str) -> str:
    # Commands hold terms, which hold policy, so this cannot be imported any earlier.
    from duely.billing.commands import LISTABLE

    if name not in LISTABLE:
        raise ValueError(f"must be one of {', '.join(LISTABLE)}")
    return name


CustomerCommands = tuple[Annotated[str, AfterValidator(_listable)], ...]


class DunningPolicy(Value):
    preset: Literal["standard", "flat"] = "standard"
    retry_days: Annotated[tuple[Days, ...], Field(min_length=1, max_length=15)] = (1, 3, 5, 7)
    """The waits after a soft decline, each counted from the failure before."""
    grace_days: Days = 7
    final_action: Literal["hold", "cancel", "hold_then_cancel"] = "hold"
    cancel_after_days: Days = 14
    flat_retry_hours: Hours = 24
    flat_failures: Annotated[int, Field(ge=1, le=15)] = 3
    flat_window_days: Days = 30


class Policy(Value):
    dunning: DunningPolicy = DunningPolicy()
    catch_up: Literal["current", "all"] = "current"
    manual_due_days: Days = 14
    manual_overdue: Literal["alert", "hold"] = "alert"
    pending_hours: Hours = 48
    pending_debit_days: Days = 14
    renewal_notice_days: Days = 3
    trial_notice_days: Days = 7
    long_cycle_notice_days: Days = 30
    debit_notice_days: Days = 14
    card_expiry_notice_days: Days = 30
    price_notice_days: Annotated[int, Field(ge=0, le=365)] = 30
    cutoff_days: Annotated[int, Field(ge=0, le=3650)] | None = None
    """The least time between a first box and the next. None is half the interval."""
    rental_horizon_days: Annotated[int, Field(ge=1, le=3650)] = 730
    most_charges_a_day: Annotated[int, Field(ge=2)] = 10
    """Past this many scheduled charges of one subscription, all charging stops."""
    cycle_watch_seconds: Annotated[int, Field(ge=1, le=3600)] = 600
    """How long a subscription waits for its `Cycle` before it reads the ledger instead."""
    customer_commands: CustomerCommands | None = None
    """If it is not set, customers have the commands that are theirs by default."""
